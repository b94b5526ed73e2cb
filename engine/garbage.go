package engine

// A key can have a million leases, or a log whose tree has tens of thousands of
// nodes. Deleting all of those with the key would hold up other calls, and make a
// log entry of many megabytes. So DEL leaves a small tombstone instead, and the
// sweeper deletes what it stands for, a bounded amount at a time.
//
// A tombstone's value is the key as a text, and then one of these:
//   - for leases, an id. The key's leases up to that id count as absent.
//   - for a tree, the nodes that are still to be deleted with all below them: each an id i64 and a height byte.
//
// It is stored as expired, so that each sweep meets it, and only reclaim removes it.

const (
	// treeTombstone is the variant in the name of a tree's tombstone. That of leases is 0 or shadowLease.
	treeTombstone = 0x80
	// smallLeaseShard is a shard that DEL may as well search for a key's leases at once.
	smallLeaseShard = 256
	// smallTreeHeight is a tree that DEL removes at once. It has at most 33 nodes.
	smallTreeHeight = 1
	// maxReclaimed is how many records one batch reclaims.
	maxReclaimed = 16 << 10
)

func (s *staging) leaseTombstone(key []byte, shadow bool) []byte {
	return s.subName(tombstonePiece, s.lessee(key), flag(shadowLease, shadow), nil)
}

// deletedThrough returns the id of the last lease of a key that DEL has ended and that may still be stored, or 0.
func (r *run) deletedThrough(key []byte, shadow bool) int64 {
	value, _ := r.get(r.leaseTombstone(key, shadow))
	in := reader{rest: value}
	in.bytes()
	return in.int64()
}

// dropLeases ends those leases of a key, or of its shadow, that are stored apart and hold that many units.
func (r *run) dropLeases(clause *Clause, shadow bool, units int64) {
	if units == 0 {
		return
	}
	name := r.leaseTombstone(clause.Key, shadow)
	if r.engine.Format() >= Format2 && r.engine.locatePiece(name).shard.len() > smallLeaseShard {
		r.put(name, r.keep(appendInt64(appendBytes(r.draft(), clause.Key), r.newID(r.now))), r.now)
		return
	}
	r.leasesApart(clause, shadow, units, func(piece, _ []byte, _ holding) bool {
		r.remove(r.keep(append(r.draft(), piece...)))
		return true
	})
}

// dropTree deletes the tree of one of a key's timelines.
func (r *run) dropTree(key []byte, t *tree) {
	if t.empty() {
		return
	}
	nodes := append(appendInt64(nil, t.root.node), byte(t.height))
	if r.engine.Format() < Format2 || t.height <= smallTreeHeight {
		r.removeNodes(nodes, Never)
		return
	}
	name := r.subName(tombstonePiece, r.lessee(key), treeTombstone, nodes)
	r.put(name, r.keep(append(appendBytes(r.draft(), key), nodes...)), r.now)
}

// removeNodes deletes up to most nodes from a stack of subtrees, and returns the stack that is left.
func (r *run) removeNodes(stack []byte, most int64) []byte {
	const size = 8 + 1
	t := tree{now: r.now, pieces: &r.staging}
	for ; len(stack) >= size && most > 0; most-- {
		top := reader{rest: stack[len(stack)-size:]}
		node, height := top.int64(), int(top.byte())
		stack = stack[:len(stack)-size]
		if height > 0 {
			children := t.read(node, height)
			for place := 0; place < len(children.data); place += children.size {
				stack = append(appendInt64(stack, children.get(place).node), byte(height-1))
			}
		}
		r.remove(r.nodeName(node))
	}
	return stack
}

// reclaim deletes some of what the tombstone named by Text stands for, and the tombstone after the last.
func (r *run) reclaim(c *Call) *Error {
	value, expires := r.get(c.Text)
	most := maxReclaimed - r.reclaimed
	if value == nil || most <= 0 {
		return nil
	}
	in, name := reader{rest: value}, reader{rest: c.Text[1:]}
	key := in.bytes()
	name.bytes()
	var finished bool
	if variant := name.byte(); variant == treeTombstone {
		left := r.removeNodes(append([]byte(nil), in.rest...), int64(most))
		r.put(c.Text, r.keep(append(appendBytes(r.draft(), key), left...)), expires)
		finished = len(left) == 0
	} else {
		through := in.int64()
		r.eachLeasePiece(key, variant == shadowLease, func(piece, _ []byte, h holding) bool {
			if h.id <= through {
				r.remove(r.keep(append(r.draft(), piece...)))
			}
			return len(r.removals) < most
		})
		finished = len(r.removals) < most
	}
	// Searching a shard for leases is work even if it finds few.
	r.reclaimed += max(len(r.removals), maxReclaimed/256)
	if finished {
		r.put(c.Text, nil, 0)
	}
	r.commitRegardless()
	return nil
}
