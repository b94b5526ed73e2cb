package engine_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"throttled/engine/call"
	"throttled/engine/syntax"
)

// A transcript in testdata is scenarios, each under a line "== its title" and on a fresh engine:
//
//	at 1.5s: 3x TAKE k token-bucket 10 1s -> 0 10 ...
//
// The time, which is since the start or in RFC 3339, and the repeat are optional.
var transcriptLine = regexp.MustCompile(`^(?:at (\S+): )?(?:(\d+)x )?(.*?) +-> (.*)$`)

// setting is a way to run a transcript. None may change an answer.
type setting func(t *testing.T) (call func(now int64, line string) string)

var settings = map[string]setting{
	"alone": func(t *testing.T) func(int64, string) string {
		n := newNode(t)
		return func(now int64, line string) string {
			n.now = now
			return n.reply("%s", line)
		}
	},
	"swept": func(t *testing.T) func(int64, string) string {
		n := newNode(t)
		return func(now int64, line string) string {
			n.now = now
			n.sweep()
			return n.reply("%s", line)
		}
	},
	"forwarded and failed over": func(t *testing.T) func(int64, string) string {
		leader, follower := newNode(t), newNode(t)
		leader.journal = leader.Lead()
		return func(now int64, line string) string {
			if now >= leader.now+ms {
				leader.journal.Rollback()
				leader, follower = follower, leader
				leader.journal = leader.Lead()
			}
			leader.now = now
			reply := leader.forwarded(line)
			number, change := leader.journal.Cut(nil)
			follower.apply(change)
			leader.journal.Commit(number)
			return reply
		}
	},
}

func (n *node) apply(change []byte) {
	n.t.Helper()
	if err := n.Apply(change); err != nil {
		n.t.Fatal(err)
	}
}

// forwarded is reply for a call that arrives from another node.
func (n *node) forwarded(line string) string {
	var sent, received call.Batch
	if err := addCall(&sent, line); err != nil {
		return err.Error()
	}
	if err := received.ReadCalls(sent.AppendCalls(nil)); err != nil {
		n.t.Fatal(err)
	}
	n.run(&received)
	if err := sent.ReadResults(received.AppendResults(nil)); err != nil {
		n.t.Fatal(err)
	}
	return render(&sent.Calls[0])
}

func TestTranscripts(t *testing.T) {
	t.Parallel()
	files := must(filepath.Glob("testdata/*.txt"))
	if len(files) == 0 {
		t.Fatal("there are no transcripts")
	}
	for _, file := range files {
		for _, scenario := range strings.Split("\n"+string(must(os.ReadFile(file))), "\n== ")[1:] {
			lines := strings.Split(scenario, "\n")
			t.Run(filepath.Base(file)+"/"+lines[0], func(t *testing.T) {
				for name, setUp := range settings {
					replay(t, name, setUp(t), lines[1:])
				}
			})
		}
	}
}

func replay(t *testing.T, setting string, call func(int64, string) string, lines []string) {
	now := start
	for _, line := range lines {
		if line == "" || line[0] == '#' {
			continue
		}
		parts := transcriptLine.FindStringSubmatch(line)
		if parts == nil {
			t.Fatalf("cannot read %q", line)
		}
		when, times, command, want := parts[1], int64(1), parts[3], parts[4]
		if strings.Contains(when, "T") {
			now = must(time.Parse(time.RFC3339, when)).UnixNano()
		} else if when != "" {
			now = start + must(syntax.Duration([]byte(when)))
		}
		if parts[2] != "" {
			times = number([]byte(parts[2]))
		}
		for range times {
			if got := call(now, command); !matches(got, want) {
				t.Fatalf("%s: %s\n got %s", setting, line, got)
			}
		}
	}
}
