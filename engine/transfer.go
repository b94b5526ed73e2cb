package engine

import "errors"

// This file is how a batch travels to the node that runs it, and its results back.

// The parts that a call or a clause may have.
const (
	hasLimit = 1 << iota
	sameLimit
	hasRule
	hasLease
	hasCost
)

const (
	hasToken = 1 << iota
	hasArguments
)

const (
	isLimited = 1 << iota
	isRetry
	hasError
	hasListing
)

var errMalformedBatch = errors.New("malformed batch")

func flag(bit byte, set bool) byte {
	if set {
		return bit
	}
	return 0
}

// AppendCalls appends the batch's calls in the form that ReadCalls reads.
func (b *Batch) AppendCalls(dst []byte) []byte {
	var previous *Limit
	for i := range b.Calls {
		c := &b.Calls[i]
		parts := flag(hasToken, c.Token != nil) |
			flag(hasArguments, c.Patience != Impatient || c.Group != 0 || c.Within != 0 || c.N != 0 || c.Text != nil)
		dst = appendUvarint(append(dst, byte(c.Op), parts), int64(len(c.Clauses)))
		if parts&hasToken != 0 {
			dst = append(appendBytes(dst, c.Token), c.Digest[:]...)
		}
		if parts&hasArguments != 0 {
			dst = appendUvarint(append(dst, byte(c.Patience)), int64(c.Group))
			dst = appendBytes(appendInt64(appendUvarint(appendUvarint(dst, c.Within), c.Waited), c.N), c.Text)
		}
		for j := range c.Clauses {
			dst = c.Clauses[j].appendTo(dst, &previous)
		}
	}
	return dst
}

// Demand is the same for calls that ask the same of the same limits, whatever their leases are named.
func (c *Call) Demand() string {
	var demand []byte
	for _, clause := range c.Clauses {
		clause.Lease = nil
		demand = clause.appendTo(demand, new(*Limit))
	}
	return string(demand)
}

func (c *Clause) appendTo(dst []byte, previous **Limit) []byte {
	parts := flag(hasRule, c.Rule != nil) | flag(hasLease, c.Lease != nil) | flag(hasCost, c.Cost != 1)
	if c.Limit != nil {
		parts |= flag(sameLimit, c.Limit == *previous) | flag(hasLimit, c.Limit != *previous)
		*previous = c.Limit
	}
	dst = appendBytes(append(dst, parts), c.Key)
	if parts&hasLimit != 0 {
		dst = c.Limit.appendWhole(dst)
	}
	if parts&hasRule != 0 {
		dst = appendBytes(dst, c.Rule)
	}
	if parts&hasLease != 0 {
		dst = appendBytes(dst, c.Lease)
	}
	if parts&hasCost != 0 {
		dst = appendInt64(dst, c.Cost)
	}
	return dst
}

// appendWhole appends all that the limit means: its code, and the options that a state does not store.
func (l *Limit) appendWhole(dst []byte) []byte {
	zoneName := ""
	if l.zone != nil {
		zoneName = l.zone.String()
	}
	dst = appendUvarint(l.appendCode(dst), l.penalty)
	return appendInt64(append(appendBytes(dst, zoneName), flag(1, l.anchored)), l.from)
}

// ReadCalls makes b the batch in data, which it borrows. It checks the
// structure; the arguments were checked by the peer that parsed them.
func (b *Batch) ReadCalls(data []byte) error {
	b.Reset()
	var limit *Limit
	r := reader{rest: data}
	for len(r.rest) > 0 {
		c := b.Add(Op(r.byte()))
		parts, clauses := r.byte(), r.uvarint()
		if c.Op >= opCount || operations[c.Op].keyed && clauses == 0 {
			return errMalformedBatch
		}
		if parts&hasToken != 0 {
			c.Token = r.bytes()
			copy(c.Digest[:], r.take(len(c.Digest)))
		}
		if parts&hasArguments != 0 {
			c.Patience, c.Group = Patience(r.byte()), r.uvarint32()
			c.Within, c.Waited, c.N, c.Text = r.uvarint(), r.uvarint(), r.int64(), r.bytes()
		}
		b.ReserveClauses(int(min(clauses, int64(len(r.rest)/2)))) // a clause takes at least two bytes
		for ; clauses > 0 && !r.failed; clauses-- {
			limit = b.readClause(c, &r, limit)
		}
	}
	if r.failed {
		return errMalformedBatch
	}
	return nil
}

func (b *Batch) readClause(c *Call, r *reader, limit *Limit) *Limit {
	parts := r.byte()
	clause := b.AddClause(c, r.bytes())
	if parts&hasLimit != 0 {
		limit = b.NewLimit()
		limit.decode(r)
		limit.penalty = r.uvarint()
		if zoneName := r.bytes(); len(zoneName) > 0 {
			limit.zone, _ = parseZone(zoneName, true)
		}
		if limit.anchored, limit.from = r.byte() != 0, r.int64(); !r.failed {
			limit.encode()
		}
	}
	if parts&(hasLimit|sameLimit) != 0 {
		clause.Limit = limit
	}
	if parts&hasRule != 0 {
		clause.Rule = r.bytes()
	}
	if parts&hasLease != 0 {
		clause.Lease = r.bytes()
	}
	if clause.Cost = 1; parts&hasCost != 0 {
		clause.Cost = r.int64()
	}
	return limit
}

// AppendResults appends the results of the batch's calls in the form that ReadResults reads.
func (b *Batch) AppendResults(dst []byte) []byte {
	for i := range b.Calls {
		c := &b.Calls[i]
		parts := flag(isLimited, c.Limited) | flag(isRetry, c.Retry) |
			flag(hasError, c.Err != nil) | flag(hasListing, c.Number != 0 || c.Items != nil)
		dst = c.appendTo(append(dst, parts))
		if parts&hasError != 0 {
			dst = appendBytes(appendBytes(dst, string(c.Err.Code)), c.Err.Text)
		}
		if parts&hasListing != 0 {
			dst = appendUvarint(appendUvarint(dst, c.Number), int64(len(c.Items)))
			for _, item := range c.Items {
				dst = appendBytes(dst, item)
			}
		}
	}
	return dst
}

// ReadResults gives the batch's calls the results in data, and keeps none of its bytes.
func (b *Batch) ReadResults(data []byte) error {
	r := reader{rest: data}
	for i := range b.Calls {
		c := &b.Calls[i]
		parts := r.byte()
		c.Result = Result{Decision: Decision{Limited: parts&isLimited != 0, Retry: parts&isRetry != 0}}
		c.decode(&r)
		if parts&hasError != 0 {
			c.Err = &Error{Code(r.bytes()), string(r.bytes())}
		}
		if parts&hasListing != 0 {
			c.Number = r.uvarint()
			for n := r.uvarint(); n > 0 && !r.failed; n-- {
				c.Items = append(c.Items, string(r.bytes()))
			}
		}
	}
	if r.failed || len(r.rest) > 0 {
		return errMalformedBatch
	}
	return nil
}

// appendTo writes the numbers of a decision. The first two are -1 for UNLIMITED.
func (d *Decision) appendTo(dst []byte) []byte {
	dst = appendUvarint(appendUvarint(dst, d.Limit+1), d.Remaining+1)
	return appendUvarint(appendUvarint(appendUvarint(dst, d.Wait), d.Reset), int64(d.Which))
}

func (d *Decision) decode(r *reader) {
	d.Limit, d.Remaining, d.Wait, d.Reset, d.Which = r.uvarint()-1, r.uvarint()-1, r.uvarint(), r.uvarint(), r.uvarint32()
}
