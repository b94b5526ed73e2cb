package persistence

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"throttled/internal/fault"
)

// raft.FileSnapshotStore chooses the first three of these names.
const (
	snapshotsDirectory = "snapshots"
	unfinishedSuffix   = ".tmp"
	stateFile          = "state.bin"
	// metaSumFile has a checksum of the index, term and members, which Raft stores without one.
	metaSumFile = "meta.crc"

	// syncStep is how much of a snapshot may be unsynced. Syncing it all at once would stall the log's syncs.
	syncStep = 4 << 20
)

// Snapshots is Raft's snapshot store. It keeps the latest one.
type Snapshots struct {
	*raft.FileSnapshotStore
	path  string
	store *Store
	// unreadable says that the latest snapshot has been found damaged.
	unreadable atomic.Bool
}

func openSnapshots(path string, logger hclog.Logger) (*Snapshots, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(path, 1, logger)
	return &Snapshots{FileSnapshotStore: files, path: filepath.Join(path, snapshotsDirectory)}, err
}

func metaSum(meta *raft.SnapshotMeta) []byte {
	described := fmt.Append(nil, meta.Index, meta.Term, meta.ConfigurationIndex)
	for _, server := range meta.Configuration.Servers {
		described = fmt.Appendf(described, " %d %s %s", server.Suffrage, server.ID, server.Address)
	}
	return fmt.Appendf(nil, "%08x\n", crc32.Checksum(described, castagnoli))
}

// Latest describes the newest snapshot; its index is 0 if there is none.
func (s *Snapshots) Latest() (*raft.SnapshotMeta, error) {
	list, err := s.List()
	if len(list) == 0 {
		return &raft.SnapshotMeta{}, err
	}
	return list[0], nil
}

// verify checks the newest snapshot. Raft would too, but only after it has written to the directory.
func (s *Snapshots) verify() (*raft.SnapshotMeta, error) {
	latest, err := s.Latest()
	if err != nil {
		return nil, err
	}
	if latest.Index == 0 {
		// Raft passes over a snapshot whose description it cannot read.
		entries, _ := os.ReadDir(s.path)
		for _, entry := range entries {
			if entry.IsDir() && !strings.HasSuffix(entry.Name(), unfinishedSuffix) {
				return nil, fmt.Errorf("snapshot %s cannot be read", entry.Name())
			}
		}
		return latest, nil
	}
	if sum, _ := os.ReadFile(filepath.Join(s.path, latest.ID, metaSumFile)); string(sum) != string(metaSum(latest)) {
		return nil, fmt.Errorf("snapshot %s does not match its checksum", latest.ID)
	}
	content, err := os.Open(filepath.Join(s.path, latest.ID, stateFile))
	if err == nil {
		defer content.Close()
		_, err = ReadSnapshot(content, func([]byte) error { return nil })
	}
	if err != nil {
		return nil, fmt.Errorf("snapshot %s: %w", latest.ID, err)
	}
	return latest, nil
}

// attach ties the snapshots to the log, and clears away what a crash has left of either.
func (s *Snapshots) attach(store *Store) error {
	s.store = store
	entries, err := os.ReadDir(s.path)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), unfinishedSuffix) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.path, entry.Name())))
		}
	}
	latest, listErr := s.Latest()
	if err := errors.Join(err, listErr); err != nil {
		return err
	}
	return store.dropUnlessItLeadsTo(latest)
}

// Unreadable reports whether a new snapshot is needed to replace a damaged one.
func (s *Snapshots) Unreadable() bool { return s.unreadable.Load() }

// Open implements raft.SnapshotStore.
func (s *Snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, content, err := s.FileSnapshotStore.Open(id)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		s.unreadable.Store(true)
	}
	return meta, content, err
}

// Create implements raft.SnapshotStore.
func (s *Snapshots) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration,
	membersIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	file, err := s.FileSnapshotStore.Create(version, index, term, members, membersIndex, transport)
	if err != nil {
		return nil, err
	}
	fault.Point("snapshot.created")
	return &sink{
		SnapshotSink: file, snapshots: s, path: filepath.Join(s.path, file.ID()+unfinishedSuffix),
		meta: raft.SnapshotMeta{Index: index, Term: term, Configuration: members, ConfigurationIndex: membersIndex},
	}, nil
}

type sink struct {
	raft.SnapshotSink
	snapshots *Snapshots
	path      string
	meta      raft.SnapshotMeta
	unsynced  int
}

func (k *sink) Write(p []byte) (int, error) {
	n, err := k.SnapshotSink.Write(p)
	k.unsynced += n
	if err == nil && k.unsynced >= syncStep {
		k.unsynced, err = 0, syncFile(filepath.Join(k.path, stateFile), os.O_WRONLY)
	}
	return n, err
}

// Cancel removes the unfinished snapshot. Raft's own Cancel leaves it behind if the disk is full.
func (k *sink) Cancel() error { return errors.Join(k.SnapshotSink.Cancel(), os.RemoveAll(k.path)) }

func (k *sink) Close() error {
	fault.Point("snapshot.written")
	// This also syncs the directory, which Raft omits.
	err := writeSynced(filepath.Join(k.path, metaSumFile), metaSum(&k.meta))
	if err == nil {
		err = k.SnapshotSink.Close()
	}
	if err != nil {
		_ = k.Cancel()
		return err
	}
	fault.Point("snapshot.renamed")
	k.snapshots.unreadable.Store(false)
	return k.snapshots.store.dropUnlessItLeadsTo(&k.meta)
}
