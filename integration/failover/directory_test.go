//go:build unix

package failover

import (
	"bytes"
	"crypto/sha256"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"throttled/integration/harness"
)

// fingerprint has a digest of each file in a directory.
func fingerprint(t *testing.T, directory string) map[string][sha256.Size]byte {
	t.Helper()
	sums := map[string][sha256.Size]byte{}
	harness.Check(t, filepath.WalkDir(directory, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			sums[path] = sha256.Sum256(readFile(t, path))
		}
		return err
	}))
	return sums
}

func wantUntouched(t *testing.T, directory string, before map[string][sha256.Size]byte) {
	t.Helper()
	after := fingerprint(t, directory)
	all := maps.Clone(before)
	maps.Copy(all, after)
	for path := range all {
		if before[path] != after[path] {
			t.Errorf("%s was changed", path)
		}
	}
}

func TestDirectoryInUseIsRefused(t *testing.T) {
	t.Parallel()
	owner, second := harness.Start(t, harness.Config{}), newServer(t)
	expect(t, owner, "CL.TAKE k fixed-window 2 1h", "0 2 1 ...")
	second.DataDir = owner.DataDir
	wantRefusal(t, second, owner.DataDir, "in use")
	expect(t, owner, "CL.TAKE k fixed-window 2 1h", "0 2 0 ...")
}

func TestDamagedDirectoryIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	sound := harness.Start(t, harness.Config{})
	expect(t, sound, "CL.TAKE in-the-snapshot fixed-window 1 1h", "0 ...")
	outrunLog(t, sound)
	expect(t, sound, "CL.TAKE in-the-log fixed-window 1 1h", "0 ...")
	harness.Check(t, sound.Stop())

	replace := func(old, with string) func([]byte) []byte {
		return func(content []byte) []byte { return bytes.ReplaceAll(content, []byte(old), []byte(with)) }
	}
	for name, damage := range map[string]struct {
		file   string
		change func([]byte) []byte // nil removes the file
		cause  string
	}{
		"newer format":      {"FORMAT", func([]byte) []byte { return []byte("99\n") }, "run a newer throttled"},
		"garbled format":    {"FORMAT", func([]byte) []byte { return []byte("\x00\x00") }, "damaged"},
		"no log":            {"raft.db", nil, "raft.db is missing"},
		"empty log":         {"raft.db", func([]byte) []byte { return nil }, "raft.db is missing or empty"},
		"short log":         {"raft.db", func(content []byte) []byte { return content[:3*os.Getpagesize()] }, "damaged"},
		"zeroed log":        {"raft.db", func(content []byte) []byte { return make([]byte, len(content)) }, "damaged"},
		"zeroed pages":      {"raft.db", func(content []byte) []byte { clear(content[2*os.Getpagesize():]); return content }, "damaged"},
		"changed entry":     {"raft.db", replace("in-the-log", "in-the-lag"), "checksum"},
		"changed identity":  {"raft.db", replace(`"cluster":`, `"clustex":`), "checksum"},
		"no snapshots":      {"snapshots", nil, "no snapshot covers"},
		"no state":          {"snapshots/*/state.bin", nil, "damaged"},
		"changed state":     {"snapshots/*/state.bin", replace("in-the-snapshot", "in-the-snapshat"), "damaged"},
		"short state":       {"snapshots/*/state.bin", func(content []byte) []byte { return content[:len(content)/2] }, "damaged"},
		"garbled meta.json": {"snapshots/*/meta.json", replace("{", "["), "cannot be read"},
		"changed meta.json": {"snapshots/*/meta.json", replace(`"Index":`, `"Index":1`), "checksum"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			harness.Check(t, os.CopyFS(s.DataDir, os.DirFS(sound.DataDir)))
			files, _ := filepath.Glob(filepath.Join(s.DataDir, damage.file))
			if damage.change == nil {
				harness.Check(t, os.RemoveAll(files[0]))
			} else {
				writeFile(t, files[0], string(damage.change(readFile(t, files[0]))))
			}
			before := fingerprint(t, s.DataDir)
			wantRefusal(t, s, s.DataDir, damage.cause)
			wantUntouched(t, s.DataDir, before)
		})
	}
}

func TestMembersDirectoryIsRefusedElsewhere(t *testing.T) {
	t.Parallel()
	ours, theirs := startThree(t), startThree(t)
	expect(t, ours.Nodes[0], "CL.TAKE ours fixed-window 1 1h", "0 ...")
	expect(t, theirs.Nodes[0], "CL.TAKE theirs fixed-window 1 1h", "0 ...")
	id := idOf(t, theirs.Nodes[0])
	killAll(t, theirs.Nodes...)
	stray := theirs.Nodes[0].DataDir

	lone := newServer(t)
	lone.DataDir = stray
	wantRefusal(t, lone, stray, "belongs to a cluster of 3", "--peers")

	leader, _, host := roles(t, ours)
	host.Kill()
	host.DataDir = stray
	wantRefusal(t, host, stray, "from another cluster")
	expect(t, leader, "KEYS *", "ours")
	expect(t, start(t, theirs).Nodes[0], "KEYS *", "theirs")
	awaitInfo(t, theirs.Nodes[0], "raft_node_id", id)
	wantIdentical(t, theirs.Nodes...)
}
