package engine

// tokenLife is how long an ID is remembered after its call may go.
const tokenLife = 60 * second

// token is the stored reply to a call with ID.
//
// One that took leases lasts exactly while they are all live, which RENEW can
// make any time. It is pinned: its record's expiry is only when to look at
// those leases again, and it is removed by reap, never by a sweep.
type token struct {
	generation int64
	digest     [16]byte
	grantedAt  int64
	reply      Decision
	// leases is the name and id of each, or empty.
	leases []byte
}

const pinnedToken = 1

func isPinnedToken(name, value []byte) bool {
	return name[0] == tokenPiece && len(value) > 0 && value[0] == pinnedToken
}

func (t *token) appendTo(dst []byte) []byte {
	dst = append(dst, byte(min(len(t.leases), pinnedToken)))
	dst = appendInt64(append(appendInt64(dst, t.generation), t.digest[:]...), t.grantedAt)
	return append(t.reply.appendTo(dst), t.leases...)
}

func (t *token) decode(value []byte) {
	r := reader{rest: value[1:]}
	t.generation = r.int64()
	copy(t.digest[:], r.take(len(t.digest)))
	t.grantedAt = r.int64()
	t.reply.decode(&r)
	t.leases = r.rest
}

// roster says which tokens of a key count: those of its generation. DEL
// removes the roster, and so ends them all without having to find them.
type roster struct {
	name       []byte
	generation int64
	// The roster lasts until its last plain token has expired, and while any is pinned.
	until, pinned int64
}

func (r *run) readRoster(key []byte) roster {
	name := r.name(rosterPiece, key)
	value, _ := r.getLive(name)
	in := reader{rest: value}
	return roster{name, in.int64(), in.int64(), in.int64()}
}

func (r *run) writeRoster(o roster) {
	expires := max(o.until, r.now)
	if o.pinned > 0 {
		expires = Never
	}
	r.put(o.name, r.keep(appendInt64(appendInt64(appendInt64(r.draft(), o.generation), o.until), o.pinned)), expires)
}

func (s *staging) tokenName(c *Call) []byte {
	return s.subName(tokenPiece, c.Clauses[0].Key, byte(c.Op), c.Token)
}

// readToken returns the token of that name and when it is next due to end, or 0 if it has ended.
// One that has ended is let go of, if the call goes on to commit.
func (r *run) readToken(name []byte) (t token, due int64) {
	value, expires := r.get(name)
	if value == nil {
		return t, 0
	}
	t.decode(value)
	roster := r.readRoster(ownerOf(name))
	pinned := len(t.leases) > 0
	if pinned {
		expires = r.firstLeaseEnd(t.leases)
	}
	if roster.generation == t.generation && expires > r.now {
		return t, expires
	}
	if pinned {
		r.put(name, nil, 0)
		if roster.generation == t.generation {
			roster.pinned--
			r.writeRoster(roster)
		}
	}
	return t, 0
}

// firstLeaseEnd returns when the first of a token's leases expires, or 0 if one has ended.
func (r *run) firstLeaseEnd(leases []byte) int64 {
	first := Never
	for in := (reader{rest: leases}); len(in.rest) > 0; {
		h := decodeHolding(r.getLive(in.bytes()))
		if h.id != in.int64() {
			return 0
		}
		first = min(first, h.expires)
	}
	return first
}

// replay answers a call whose token is known.
func (r *run) replay(c *Call) (replayed bool, err *Error) {
	t, due := r.readToken(r.tokenName(c))
	if due == 0 {
		return false, nil
	}
	if t.digest != c.Digest {
		return false, errTokenReused
	}
	c.Decision = t.reply.After(r.now - t.grantedAt)
	return true, nil
}

// After returns a grant as it stands some time later.
func (d Decision) After(passed int64) Decision {
	d.Wait, d.Reset = max(0, d.Wait-passed), max(0, d.Reset-passed)
	return d
}

// rememberReply stores the token of a granted call.
func (r *run) rememberReply(c *Call) {
	leases, expires := r.draft(), Never
	for i := range r.claims {
		if held := &r.claims[i]; held.cost > 0 && held.limit.algorithm == Concurrency {
			leases = appendInt64(appendBytes(leases, held.lease.piece), held.lease.id)
			expires = min(expires, held.lease.expires)
		}
	}
	t := token{digest: c.Digest, grantedAt: r.now, reply: c.Decision, leases: r.keep(leases)}
	roster := r.readRoster(c.Clauses[0].Key)
	if roster.generation == 0 {
		roster.generation = r.newID(r.now)
	}
	if len(leases) > 0 {
		roster.pinned++
		r.writeRoster(roster)
	} else if expires = r.now + c.Wait + tokenLife; expires > roster.until {
		roster.until = expires + tokenLife // so that most calls need not write it
		r.writeRoster(roster)
	}
	t.generation = roster.generation
	r.put(r.tokenName(c), r.keep(t.appendTo(r.draft())), expires)
}

// reap removes a pinned token whose leases have ended, or else puts off the next look at it.
func (r *run) reap(c *Call) *Error {
	if t, due := r.readToken(c.Text); due != 0 {
		r.put(c.Text, r.keep(t.appendTo(r.draft())), due)
	}
	r.commitRegardless()
	return nil
}
