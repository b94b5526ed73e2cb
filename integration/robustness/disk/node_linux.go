package disk

import (
	"context"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// node answers the kernel's requests about one object.
type node struct {
	fs.Inode
	disk   *Disk
	object *object
}

// go-fuse finds methods by their signatures, and would pass over a wrong one in silence.
var _ interface {
	fs.NodeGetattrer
	fs.NodeSetattrer
	fs.NodeLookuper
	fs.NodeReaddirer
	fs.NodeMkdirer
	fs.NodeCreater
	fs.NodeUnlinker
	fs.NodeRmdirer
	fs.NodeRenamer
	fs.NodeOpener
	fs.NodeReader
	fs.NodeWriter
	fs.NodeFsyncer
} = (*node)(nil)

func (o *object) kind() uint32 {
	if o.names != nil {
		return syscall.S_IFDIR
	}
	return syscall.S_IFREG
}

func (o *object) describe(attributes *fuse.Attr) {
	attributes.Mode, attributes.Size, attributes.Nlink = o.kind()|0o700, uint64(o.size), 1
}

func (n *node) inodeFor(ctx context.Context, child *object, out *fuse.EntryOut) *fs.Inode {
	child.describe(&out.Attr)
	return n.NewInode(ctx, &node{disk: n.disk, object: child}, fs.StableAttr{Mode: child.kind(), Ino: child.number})
}

func (n *node) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	n.disk.mutex.Lock()
	defer n.disk.mutex.Unlock()
	n.object.describe(&out.Attr)
	return 0
}

func (n *node) Setattr(_ context.Context, _ fs.FileHandle, in *fuse.SetAttrIn, out *fuse.AttrOut) syscall.Errno {
	return n.disk.change(frees, func() syscall.Errno {
		if size, set := in.GetSize(); set {
			n.object.truncate(int64(size))
		}
		n.object.describe(&out.Attr)
		return 0
	})
}

func (n *node) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	n.disk.mutex.Lock()
	defer n.disk.mutex.Unlock()
	if child := n.object.names[name]; child != nil {
		return n.inodeFor(ctx, child, out), 0
	}
	return nil, syscall.ENOENT
}

func (n *node) Readdir(context.Context) (fs.DirStream, syscall.Errno) {
	n.disk.mutex.Lock()
	defer n.disk.mutex.Unlock()
	var entries []fuse.DirEntry
	for name, child := range n.object.names {
		entries = append(entries, fuse.DirEntry{Name: name, Mode: child.kind(), Ino: child.number})
	}
	return fs.NewListDirStream(entries), 0
}

func (n *node) add(ctx context.Context, name string, child *object, out *fuse.EntryOut) (inode *fs.Inode, errno syscall.Errno) {
	errno = n.disk.change(allocates, func() syscall.Errno {
		n.object.names[name], inode = child, n.inodeFor(ctx, child, out)
		return 0
	})
	return inode, errno
}

func (n *node) Mkdir(ctx context.Context, name string, _ uint32, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return n.add(ctx, name, newObject(true), out)
}

func (n *node) Create(ctx context.Context, name string, _, _ uint32, out *fuse.EntryOut) (*fs.Inode, fs.FileHandle, uint32, syscall.Errno) {
	inode, errno := n.add(ctx, name, newObject(false), out)
	return inode, nil, 0, errno
}

func (n *node) Unlink(_ context.Context, name string) syscall.Errno {
	return n.disk.change(frees, func() syscall.Errno {
		if child := n.object.names[name]; child != nil && len(child.names) > 0 {
			return syscall.ENOTEMPTY
		}
		delete(n.object.names, name)
		return 0
	})
}

func (n *node) Rmdir(ctx context.Context, name string) syscall.Errno { return n.Unlink(ctx, name) }

func (n *node) Rename(_ context.Context, name string, to fs.InodeEmbedder, newName string, _ uint32) syscall.Errno {
	return n.disk.change(frees, func() syscall.Errno {
		child := n.object.names[name]
		delete(n.object.names, name)
		to.(*node).object.names[newName] = child
		return 0
	})
}

func (n *node) Open(context.Context, uint32) (fs.FileHandle, uint32, syscall.Errno) {
	return nil, fuse.FOPEN_KEEP_CACHE, 0
}

func (n *node) Read(_ context.Context, _ fs.FileHandle, into []byte, at int64) (fuse.ReadResult, syscall.Errno) {
	n.disk.mutex.Lock()
	defer n.disk.mutex.Unlock()
	return fuse.ReadResultData(n.object.read(into, at)), 0
}

func (n *node) Write(_ context.Context, _ fs.FileHandle, data []byte, at int64) (uint32, syscall.Errno) {
	return uint32(len(data)), n.disk.change(allocates, func() syscall.Errno {
		n.object.write(data, at)
		return 0
	})
}

func (n *node) Fsync(context.Context, fs.FileHandle, uint32) syscall.Errno {
	return n.disk.change(syncs, func() syscall.Errno {
		n.object.sync()
		return 0
	})
}
