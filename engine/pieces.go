package engine

// A piece is a record that is not a key. The first byte of its name gives its
// kind. These values are stored.
const (
	nodePiece   = 'n' // a node of a timeline's tree: its id
	leasePiece  = 'l' // a lease: its key (see lessee), its limit's variant, its name
	tokenPiece  = 't' // the reply for an ID: its key, its operation, the token
	rosterPiece = 'r' // what tells a key's tokens from those of before a DEL: the key
	shadowPiece = 's' // the states that shadow rules keep for a key: the key
	scalePiece  = 'a' // the scale of an ADAPT rule: its pattern, its layer
	// uncountedPiece says that no limit counts a key's leases: the key.
	uncountedPiece = 'u'
	// tombstonePiece stands for leases or a tree that DEL has left to the sweeper: the key (see lessee), a variant, a tree's root.
	tombstonePiece = 'g'
)

// locatePiece returns where the piece with that name belongs.
func (e *Engine) locatePiece(name []byte) lookup {
	hash := e.group.Hash(name)
	switch name[0] {
	case scalePiece:
		return lookup{&e.shards[scaleShard], hash}
	case leasePiece, tombstonePiece:
		return lookup{e.leaseShard(e.group.Hash(ownerOf(name))), hash}
	default:
		return lookup{&e.shards[firstPiece+hash>>56], hash}
	}
}

// leaseShard holds all leases of one key, so that DEL and CL.INSPECT can find them.
func (e *Engine) leaseShard(keyHash uint64) *shard { return &e.shards[firstPiece+keyHash>>56] }

// ownerOf returns the key in the name of a piece that has one.
func ownerOf(name []byte) []byte {
	r := reader{rest: name[1:]}
	return r.bytes()
}

// name returns the name of the piece that a key has one of.
func (s *staging) name(kind byte, key []byte) []byte {
	return s.keep(appendBytes(append(s.draft(), kind), key))
}

// subName returns the name of a piece that a key has many of.
func (s *staging) subName(kind byte, key []byte, variant byte, name []byte) []byte {
	return s.keep(append(append(appendBytes(append(s.draft(), kind), key), variant), name...))
}

func (s *staging) nodeName(node int64) []byte {
	return s.keep(appendInt64(append(s.draft(), nodePiece), node))
}

// newID returns a number that no engine of this cluster has used or will: ids
// keep pace with the clock, which no later leader turns back, and none is
// drawn in less than a nanosecond.
func (s *staging) newID(now int64) int64 {
	last := &s.run.engine.lastID
	for {
		seen := last.Load()
		if id := max(seen+1, now); last.CompareAndSwap(seen, id) {
			return id
		}
	}
}
