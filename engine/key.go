package engine

import (
	"encoding/binary"

	"throttled/engine/internal/table"
)

// A key's value is its one state, which expires with the record, or else
// severalStates and then, for each, its length u16, its expiry i64 and itself.
const (
	severalStates = 0xff
	stateHeader   = 2 + 8
)

// openKey is a key that the present call works on.
type openKey struct {
	key   []byte
	at    lookup
	found table.Cursor
	// shadow names the piece that stands in for the key under shadow rules.
	shadow []byte
	// value and expires are as stored, and after packKeys as they will be.
	value   []byte
	expires int64
	changed bool
	// added counts the states that this call would start.
	added int
}

// open reads a key whose shard is locked, once for each call.
func (r *run) open(clause *Clause, shadow bool) *openKey {
	for i := range r.keys {
		if k := &r.keys[i]; k.at.hash == clause.hash && string(k.key) == string(clause.Key) {
			return k
		}
	}
	k := extend(&r.keys) // never moves: there is room for MaxClauses
	k.key, k.at = clause.Key, lookup{r.engine.keyShard(clause.hash), clause.hash}
	k.shadow, k.value, k.expires, k.changed, k.added = nil, nil, 0, false, 0
	if shadow {
		k.shadow = r.name(shadowPiece, k.key)
		k.value, k.expires = r.getLive(k.shadow)
	} else if k.found = r.find(k.at, k.key); k.found.Live(r.now) {
		k.value, k.expires = k.found.Value(), k.found.Expires()
	}
	return k
}

// storedState is one state within a key's value.
type storedState struct {
	data    []byte
	expires int64
}

// nextState returns the first live state at or after an offset in the value,
// and the offset that follows it, or 0 if there is none.
func (k *openKey) nextState(offset int, now int64) (storedState, int) {
	value := k.value
	if offset == 0 && len(value) > 0 && value[0] != severalStates {
		return storedState{value, k.expires}, len(value)
	}
	for offset = max(offset, 1); offset+stateHeader <= len(value); {
		header := (*[stateHeader]byte)(value[offset:])
		start := offset + stateHeader
		offset = min(start+int(binary.LittleEndian.Uint16(header[:])), len(value))
		if expires := int64(binary.LittleEndian.Uint64(header[2:])); expires > now {
			return storedState{value[start:offset], expires}, offset
		}
	}
	return storedState{}, 0
}

func (k *openKey) countStates(now int64) (n int) {
	for _, end := k.nextState(0, now); end != 0; _, end = k.nextState(end, now) {
		n++
	}
	return n
}

// load gives c the key's state for its limit, if there is one.
func (r *run) load(c *claim) *Error {
	for stored, end := c.key.nextState(0, r.now); end != 0; stored, end = c.key.nextState(end, r.now) {
		if usage, ok := c.limit.usageIn(stored.data); ok {
			c.storedEnd = end
			return c.load(usage, stored.expires, c.limit)
		}
		if Algorithm(stored.data[0]&tagAlgorithm) != c.limit.algorithm {
			continue
		}
		usage := reader{rest: stored.data}
		if r.stored.decode(&usage); r.stored.sameAs(c.limit) {
			c.storedEnd, c.changed = end, true
			return c.load(usage.rest, stored.expires, &r.stored)
		}
	}
	return nil
}

// loadAll makes a claim of each state of k, under the limit that it was stored with.
func (r *run) loadAll(k *openKey) []claim {
	first := len(r.claims)
	for stored, end := k.nextState(0, r.now); end != 0; stored, end = k.nextState(end, r.now) {
		limit, usage := extend(&r.limits), reader{rest: stored.data}
		limit.decode(&usage)
		limit.codeLength = uint8(copy(limit.code[:], stored.data[:len(stored.data)-len(usage.rest)]))
		c := r.newClaim(k, limit)
		c.storedEnd = end
		_ = c.load(usage.rest, stored.expires, limit) // only a change of numbers can fail
	}
	return r.claims[first:]
}

// packKeys works out the new value of each key that has a changed state.
func (r *run) packKeys() {
	for i := range r.claims {
		if c := &r.claims[i]; c.changed {
			c.key.changed = true
		}
	}
	for i := range r.keys {
		if k := &r.keys[i]; k.changed {
			if r.pack(k); k.shadow != nil {
				r.put(k.shadow, k.value, k.expires)
				k.changed = false
			}
		}
	}
}

func (r *run) pack(k *openKey) {
	p := packer{value: append(r.draft(), severalStates), now: r.now}
	for stored, end := k.nextState(0, r.now); end != 0; stored, end = k.nextState(end, r.now) {
		if c := r.changedClaim(k, end); c != nil {
			p.add(c.appendTo(p.begin()), c.expires())
		} else {
			p.add(append(p.begin(), stored.data...), stored.expires)
		}
	}
	for i := range r.claims {
		if c := &r.claims[i]; c.key == k && c.changed && c.storedEnd == 0 {
			p.add(c.appendTo(p.begin()), c.expires())
		}
	}
	k.value, k.expires = r.keep(p.value), p.expires
	if p.states <= 1 {
		k.value = k.value[1+p.states*stateHeader:]
	}
}

func (r *run) changedClaim(k *openKey, storedEnd int) *claim {
	for i := range r.claims {
		if c := &r.claims[i]; c.key == k && c.changed && c.storedEnd == storedEnd {
			return c
		}
	}
	return nil
}

// packer builds a value of several states, and leaves out those that equal a fresh one.
type packer struct {
	value        []byte
	states       int
	now, expires int64
}

// begin returns the value so far with room for a header, for a state to be appended to.
func (p *packer) begin() []byte { return appendInt64(appendUint16(p.value, 0), 0) }

func (p *packer) add(extended []byte, expires int64) {
	if header := extended[len(p.value):]; expires > p.now {
		binary.LittleEndian.PutUint16(header, uint16(len(header)-stateHeader))
		binary.LittleEndian.PutUint64(header[2:], uint64(expires))
		p.value, p.states, p.expires = extended, p.states+1, max(p.expires, expires)
	} else {
		p.value = extended[:len(p.value)]
	}
}
