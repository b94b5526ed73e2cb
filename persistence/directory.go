package persistence

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"throttled/engine/format"
)

const (
	// formatFile is written last when a directory is made. If it exists, the other files must too.
	formatFile = "FORMAT"
	boltFile   = "raft.db"

	identityKey = "identity"
	lockTimeout = 200 * time.Millisecond
)

// Identity says whose data a directory holds. It lives beside the votes, so
// that a node cannot keep its id and yet forget how it has voted.
type Identity struct {
	Node string `json:"node"`
	// Cluster is empty until the node has founded or found one.
	Cluster string `json:"cluster,omitempty"`
	// Voted says that the node has been a voter, so if it is no member now it was removed.
	Voted bool `json:"voted,omitempty"`
	// Unfinished says that a restore or a recovery was interrupted.
	Unfinished bool `json:"unfinished,omitempty"`
	// Recovering says that it was a recovery, so the state here is the only copy.
	Recovering bool `json:"recovering,omitempty"`
}

// NewID returns an id for a node or a cluster.
func NewID() string {
	id := make([]byte, 8)
	_, _ = rand.Read(id) // never fails
	return hex.EncodeToString(id)
}

// Directory is an open data directory, which no other process can open.
type Directory struct {
	Store     *Store
	Snapshots *Snapshots
	// Identity is as it was when the directory was opened.
	Identity Identity

	path string
	// format is the one in the format file.
	format format.Version
}

// Open opens a data directory, and makes it if it is new. One that is in use,
// damaged or of a newer format is refused before anything is written to it.
func Open(path string, logger hclog.Logger) (*Directory, error) {
	d, err := open(path, logger)
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = errors.New("it is in use by another process")
	}
	if err != nil {
		return nil, fmt.Errorf("data directory %s: %w", path, err)
	}
	return d, nil
}

func open(path string, logger hclog.Logger) (_ *Directory, err error) {
	// bolt trusts its pages: on a bad one it panics, or reads past the file.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(fmt.Errorf("%s: %v", boltFile, cause))
		}
	}()
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	version, err := readFormat(path)
	if err != nil {
		return nil, err
	}
	hasFormatFile := version != 0
	// A first start that was interrupted leaves no format file, but no snapshot or entry either.
	snapshots, _ := os.ReadDir(filepath.Join(path, snapshotsDirectory))
	used := hasFormatFile || len(snapshots) > 0 || hasEntries(filepath.Join(path, boltFile))
	file, err := os.Stat(filepath.Join(path, boltFile))
	exists := err == nil && file.Size() > 0
	if used && !exists {
		return nil, damaged(fmt.Errorf("%s is missing or empty", boltFile))
	}
	d := &Directory{path: path, format: version}
	d.Snapshots, err = openSnapshots(path, logger)
	if err != nil {
		return nil, err
	}
	if used {
		if err := d.verify(path); err != nil {
			return nil, err
		}
	}
	d.Store, err = openStore(path, false, logger)
	if err != nil {
		return nil, err
	}
	if err := d.prepare(path, hasFormatFile); err != nil {
		_ = d.Close()
		return nil, err
	}
	return d, nil
}

func damaged(cause error) error {
	return fmt.Errorf("it is damaged (%w): move it away, then restore a backup or let this node join its cluster afresh", cause)
}

// readFormat returns 0 for a directory that has no format file.
func readFormat(path string) (format.Version, error) {
	text, err := os.ReadFile(filepath.Join(path, formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	version, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return 0, damaged(fmt.Errorf("%s holds no version number", formatFile))
	}
	return format.Version(version), checkFormat(version)
}

// MarkFormat records that the directory holds data of a format, so that a release
// that cannot read that refuses it at once. One goroutine at a time may call it.
func (d *Directory) MarkFormat(version format.Version) error {
	if version <= d.format {
		return nil
	}
	if err := writeSynced(filepath.Join(d.path, formatFile), []byte(strconv.Itoa(int(version))+"\n")); err != nil {
		return err
	}
	d.format = version
	return nil
}

func openStore(path string, readOnly bool, logger hclog.Logger) (*Store, error) {
	options := &bbolt.Options{Timeout: lockTimeout, ReadOnly: readOnly, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType}
	var file *os.File
	options.OpenFile = func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
		file, err = os.OpenFile(name, flag, mode)
		return file, err
	}
	if runtime.GOOS != "windows" {
		// On Windows the file would grow to the size of the mapping.
		options.InitialMmapSize = 1 << 30 // Mapping the file again, as it grows, would hold up every append.
	}
	bolt, err := raftboltdb.New(raftboltdb.Options{Path: filepath.Join(path, boltFile), BoltOptions: options, MsgpackUseNewTimeFormat: true})
	if err != nil {
		return nil, err
	}
	return newStore(bolt, file, logger), nil
}

// verify reads all that bolt holds, without being able to write.
func (d *Directory) verify(path string) error {
	store, err := openStore(path, true, hclog.NewNullLogger())
	if errors.Is(err, bolterrors.ErrTimeout) || errors.Is(err, fs.ErrPermission) {
		return err
	}
	if err == nil {
		defer store.Close()
		err = verifyTree(filepath.Join(path, boltFile))
	}
	if err == nil {
		_, err = store.Get([]byte(identityKey))
	}
	if err == nil {
		err = cmp.Or(d.verifyLog(store), verifyKeys(filepath.Join(path, boltFile)))
	}
	if err != nil {
		return damaged(err)
	}
	return nil
}

func (d *Directory) verifyLog(store *Store) error {
	latest, err := d.Snapshots.verify()
	if err != nil {
		return err
	}
	return store.verify(latest.Index)
}

// prepare finishes what a first start or a crash has left undone.
func (d *Directory) prepare(path string, hasFormatFile bool) error {
	stored, err := d.Store.Get([]byte(identityKey))
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		d.Identity.Node = NewID()
		err = d.SaveIdentity(d.Identity)
	} else if err == nil {
		err = json.Unmarshal(stored, &d.Identity)
	}
	if err == nil {
		err = d.MarkFormat(format.V1) // The cluster that this node joins may still have format 1.
	}
	if err == nil && !hasFormatFile {
		err = syncParent(path)
	}
	if err != nil {
		return err
	}
	return d.Snapshots.attach(d.Store)
}

// SaveIdentity stores a new identity.
func (d *Directory) SaveIdentity(identity Identity) error {
	encoded, _ := json.Marshal(identity) // strings and booleans always encode
	return d.Store.set([]byte(identityKey), encoded)
}

// Close releases the directory.
func (d *Directory) Close() error { return d.Store.Close() }
