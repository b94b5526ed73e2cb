package disk

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// A Condition is how the disk treats what would change it. Reads always work.
type Condition int

const (
	Healthy Condition = iota
	// Slow takes slowSync for each sync.
	Slow
	// Hung answers nothing until the condition changes. Not even kill -9 ends a process that waits for it.
	Hung
	// Full refuses writes and new names with ENOSPC, overwrites too, as a copy-on-write file system does.
	Full
	// Failing refuses everything with EIO.
	Failing
	// FailingSyncs takes writes, and refuses to sync them with EIO.
	FailingSyncs
)

const (
	// HealthySync is long enough for a power cut to fall inside a sync.
	HealthySync = time.Millisecond
	slowSync    = 60 * time.Millisecond
)

// A Disk is one mounted file system. Set and SetSyncTime may be called at any time;
// the other methods only while no process has a file of it open.
type Disk struct {
	// Path is where it is mounted.
	Path   string
	server *fuse.Server

	mutex     sync.Mutex
	changed   sync.Cond
	condition Condition
	syncTime  time.Duration
	root      *object
}

// New mounts an empty disk on a new temporary directory.
func New() (d *Disk, err error) {
	d = &Disk{root: newObject(true), syncTime: HealthySync}
	d.changed.L = &d.mutex
	d.Path, err = os.MkdirTemp("", "throttled-disk-")
	if err != nil {
		return nil, err
	}
	if err := d.mount(); err != nil {
		_ = os.Remove(d.Path)
		return nil, fmt.Errorf("cannot mount a FUSE file system, which needs /dev/fuse and either root or fusermount: %w", err)
	}
	return d, nil
}

func (d *Disk) mount() (err error) {
	// As root go-fuse opens /dev/fuse itself, and lets children inherit it. If this
	// process died they would keep the mount up with nobody to answer, and hang for ever.
	direct := os.Geteuid() == 0
	if direct {
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
		defer func() { _ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC) }()
	}
	cached := time.Hour // nothing changes behind the kernel's back while it is mounted
	d.server, err = fs.Mount(d.Path, &node{disk: d, object: d.root}, &fs.Options{
		EntryTimeout: &cached, AttrTimeout: &cached, UID: uint32(os.Getuid()), GID: uint32(os.Getgid()),
		MountOptions: fuse.MountOptions{DirectMountStrict: direct, DisableXAttrs: true, FsName: "throttled-test"},
	})
	return err
}

// Close unmounts the disk, and all on it is gone.
func (d *Disk) Close() error {
	d.Set(Healthy)
	return errors.Join(d.server.Unmount(), os.Remove(d.Path))
}

// Set changes the condition.
func (d *Disk) Set(condition Condition) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.condition = condition
	d.changed.Broadcast()
}

// SetSyncTime sets how long each sync takes from now on, whatever the condition. It starts as HealthySync.
func (d *Disk) SetSyncTime(syncTime time.Duration) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.syncTime = syncTime
}

// offline changes the content while it is not mounted, so that the kernel has none of it cached.
func (d *Disk) offline(change func()) error {
	if err := d.server.Unmount(); err != nil {
		return err
	}
	d.mutex.Lock()
	change()
	d.condition = Healthy
	d.mutex.Unlock()
	return d.mount()
}

// LosePower drops whatever was not synced, or with tear some sectors of it, and makes the disk healthy.
func (d *Disk) LosePower(tear *rand.Rand) error { return d.offline(func() { d.root.losePower(tear) }) }

// FlipBit damages one of the files whose path has part in it, and says where.
func (d *Disk) FlipBit(part string, random *rand.Rand) (string, error) {
	return d.damage(part, random, func(file *object) (int64, bool) { return file.flipBit(random) })
}

// CutShort takes the end off one of the files whose path has part in it, and says where.
func (d *Disk) CutShort(part string, random *rand.Rand) (string, error) {
	return d.damage(part, random, func(file *object) (int64, bool) {
		written := min(file.size, int64(len(file.pages))*pageSize)
		if written == 0 {
			return 0, false
		}
		file.truncate(random.Int64N(written))
		return file.size, true
	})
}

func (d *Disk) damage(part string, random *rand.Rand, harm func(*object) (offset int64, harmed bool)) (where string, err error) {
	err = d.offline(func() {
		files := d.root.files("", map[string]*object{})
		paths := slices.Sorted(maps.Keys(files))
		for _, i := range random.Perm(len(paths)) {
			if !strings.Contains(paths[i], part) {
				continue
			}
			if offset, harmed := harm(files[paths[i]]); harmed {
				files[paths[i]].sync()
				where = fmt.Sprintf("%s at byte %d", paths[i], offset)
				return
			}
		}
	})
	if err == nil && where == "" {
		err = fmt.Errorf("the disk has no file like %q to damage", part)
	}
	return where, err
}

type effect int

const (
	frees effect = iota
	allocates
	syncs
)

// change runs an operation, if and when the condition lets it.
func (d *Disk) change(kind effect, operation func() syscall.Errno) syscall.Errno {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if kind == syncs {
		latency := d.syncTime
		if d.condition == Slow {
			latency = max(latency, slowSync)
		}
		d.mutex.Unlock()
		time.Sleep(latency)
		d.mutex.Lock()
	}
	for d.condition == Hung {
		d.changed.Wait()
	}
	switch {
	case d.condition == Failing, d.condition == FailingSyncs && kind == syncs:
		return syscall.EIO
	case d.condition == Full && kind == allocates:
		return syscall.ENOSPC
	}
	return operation()
}
