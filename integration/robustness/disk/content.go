// Package disk owns a file system that fails on demand. It lives in memory and
// is mounted with FUSE, so it sits below bbolt and Raft and sees the system
// calls that they really make. It promises only what POSIX does: data lasts
// once its file is synced, and a name once its directory is.
package disk

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
)

const (
	pageSize = 4096
	// sectorSize is the most that a disk writes as a whole.
	sectorSize = 512
)

type page [pageSize]byte

// object is a file, or a directory if it has names.
type object struct {
	number             uint64
	names, syncedNames map[string]*object

	size, syncedSize int64
	pages            map[int64]*page
	// before has what the pages that are not synced held when they last were.
	before map[int64]page
}

var objects atomic.Uint64

func newObject(directory bool) *object {
	o := &object{number: objects.Add(1) + 1, pages: map[int64]*page{}, before: map[int64]page{}}
	if directory {
		o.names, o.syncedNames = map[string]*object{}, map[string]*object{}
	}
	return o
}

func (o *object) dirtyPage(index int64) *page {
	if o.pages[index] == nil {
		o.pages[index] = new(page)
	}
	if _, dirty := o.before[index]; !dirty {
		o.before[index] = *o.pages[index]
	}
	return o.pages[index]
}

func (o *object) write(data []byte, at int64) {
	for len(data) > 0 {
		n := copy(o.dirtyPage(at / pageSize)[at%pageSize:], data)
		data, at = data[n:], at+int64(n)
	}
	o.size = max(o.size, at)
}

func (o *object) read(into []byte, at int64) []byte {
	into = into[:max(0, min(int64(len(into)), o.size-at))]
	clear(into)
	for done := int64(0); done < int64(len(into)); done += pageSize - (at+done)%pageSize {
		if p := o.pages[(at+done)/pageSize]; p != nil {
			copy(into[done:], p[(at+done)%pageSize:])
		}
	}
	return into
}

func (o *object) truncate(size int64) {
	for index := range o.pages {
		if kept := size - index*pageSize; kept < pageSize {
			clear(o.dirtyPage(index)[max(0, kept):])
		}
	}
	o.size = size
}

func (o *object) sync() {
	o.syncedNames, o.syncedSize = maps.Clone(o.names), o.size
	clear(o.before)
}

// losePower takes back all that is not synced, here and below. With tear, each
// such sector may have reached the disk after all.
func (o *object) losePower(tear *rand.Rand) {
	o.names = maps.Clone(o.syncedNames)
	if tear == nil || tear.IntN(2) == 0 {
		o.size = o.syncedSize
	}
	for _, index := range slices.Sorted(maps.Keys(o.before)) {
		old := o.before[index]
		for at := 0; at < pageSize; at += sectorSize {
			if tear == nil || tear.IntN(2) == 0 {
				copy(o.pages[index][at:at+sectorSize], old[at:])
			}
		}
	}
	o.truncate(o.size)
	o.sync()
	for _, child := range o.names {
		child.losePower(tear)
	}
}

// flipBit changes one bit of a byte that is not zero, since most zeros are padding.
func (o *object) flipBit(random *rand.Rand) (offset int64, flipped bool) {
	indexes := slices.Sorted(maps.Keys(o.pages))
	for try := 0; try < 100*pageSize && len(indexes) > 0; try++ {
		index, at := indexes[random.IntN(len(indexes))], random.Int64N(pageSize)
		if p := o.pages[index]; p[at] != 0 {
			p[at] ^= 1 << random.IntN(8)
			return index*pageSize + at, true
		}
	}
	return 0, false
}

// files adds every file below o to found, by its path.
func (o *object) files(path string, found map[string]*object) map[string]*object {
	if o.names == nil {
		found[path] = o
	}
	for name, child := range o.names {
		child.files(path+"/"+name, found)
	}
	return found
}
