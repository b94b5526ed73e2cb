package engine

import "unsafe"

// Op is what a call asks for. Its values travel between nodes: add new ones at the end.
type Op uint8

// The operations, and the fields of Call that each reads beyond its clauses.
const (
	OpTake       Op = iota // Patience, Within, Waited, Token, Digest
	OpPeek                 // as OpTake, without a token
	OpAdjust               // N is the age or Ageless, Token, Digest; the cost may be negative
	OpRelease              // a clause with a key and a lease
	OpRenew                // a clause with a key and a lease
	OpInspect              //
	OpDelete               //
	OpExists               //
	OpTTL                  //
	OpSize                 //
	OpScan                 // Text is the glob, N the cursor, Within the count
	OpKeys                 // Text is the glob
	OpFlush                //
	OpTop                  // Text is "allowed", "denied" or empty for both; N is the count
	OpRuleSet              // Text is the rule
	OpRuleDel              // Text is the pattern, N the Layer
	OpRuleGet              // a clause with a key, and perhaps a rule's name
	OpRuleList             //
	OpRuleLoad             // Text is the rules
	OpRuleFile             // OpRuleLoad, on behalf of the file that owns the rules; Items says what changed
	OpReport               // Text is the pattern, N the load in hundredths
	opReap                 // Text names a token whose leases may have ended
	OpCensus               // N is how many rules to list
	OpRuleDisown           // no file owns the rules any more
	opReclaim              // Text names a tombstone
	opCount
)

// Patience says what a call does if it cannot pass at once.
type Patience uint8

// The kinds of patience.
const (
	Impatient Patience = iota
	Reserve
	Wait
)

// Ageless is the age of a refund that does not say when its grant was.
const Ageless = -1

// Clause is a key and what is asked of it.
type Clause struct {
	Key []byte
	// Limit is nil if a rule is to give the limits.
	Limit *Limit
	// Rule is the name to match rules by, if not the key.
	Rule  []byte
	Lease []byte
	Cost  int64

	// hash is the key's, and leaseHash the lease's, or 0 if that is not known yet.
	hash, leaseHash uint64
	// likelyRule is what a prefetch has matched by its hash alone. If it covers the key, it is the key's standing rule.
	likelyRule *Rule
}

// Call is one request and, once it has run, its result.
type Call struct {
	Op       Op
	Patience Patience
	// Group is the number of calls, from this one, that run in isolation
	// as one transaction. It is 0 for all but the first of them.
	Group   int32
	Clauses []Clause
	// Within is the bound of WAIT or RESERVE, and Waited how much of it earlier tries have spent.
	Within, Waited int64
	N              int64
	Text           []byte
	// Token makes a retry safe, and Digest stands for the arguments that it was sent with.
	Token  []byte
	Digest [16]byte

	Result
}

// Holds reports whether the call has run and its reply has to wait. On its
// first try it then stops its batch: the calls behind it are not run.
func (c *Call) Holds() bool { return c.Patience == Wait && (c.Retry || !c.Limited && c.Wait > 0) }

// Result is the answer to a call. Unless Err is set, the operation determines which fields are.
type Result struct {
	Err *Error
	Decision
	// Number is a count, a time to live or a cursor.
	Number int64
	// Items is a list, or labels and values in turn.
	Items []string
}

// Decision is the verdict on a call, and the state of the limit that mattered most.
type Decision struct {
	Limited bool
	// Retry marks a denial that is not final: a waiting call tries again after Wait.
	Retry            bool
	Which            int32
	Limit, Remaining int64
	Wait, Reset      int64
}

// Delay is what the answers to a batch had to wait for.
type Delay uint8

// The kinds of delay.
const (
	NoDelay Delay = iota
	ForCommit
	ForLeader
)

// Batch is the unit of work: the calls that one read from a client brought.
// It borrows their bytes, and the engine keeps none of them. The zero value is
// empty, and a batch that is reused stops allocating.
type Batch struct {
	Calls []Call
	// Delay is set by whoever runs the batch.
	Delay Delay

	clauses []Clause
	limits  []Limit
}

// Reset empties the batch, and lets go of all that it borrowed.
func (b *Batch) Reset() {
	if cap(b.clauses) > largestBlock {
		b.clauses = nil
	}
	clear(b.Calls)
	clear(b.clauses)
	b.Calls, b.clauses, b.limits = b.Calls[:0], b.clauses[:0], b.limits[:0]
	b.Delay = NoDelay
}

// Add appends a call. The pointer is good until the next Add.
func (b *Batch) Add(op Op) *Call {
	c := extend(&b.Calls)
	c.Op = op
	return c
}

// Repeat appends a call with the Op, Patience, Within and N of the one at an index, and
// a copy of its clauses. Other fields are left to the caller. The pointer is good until the next Add.
func (b *Batch) Repeat(index int) *Call {
	c := extend(&b.Calls)
	model := &b.Calls[index]
	b.ReserveClauses(len(model.Clauses))
	first := len(b.clauses)
	c.Op, c.Patience, c.Within, c.N = model.Op, model.Patience, model.Within, model.N
	for i := range model.Clauses {
		*extend(&b.clauses) = model.Clauses[i]
	}
	c.Clauses = b.clauses[first:]
	return c
}

// Drop removes the latest call.
func (b *Batch) Drop() {
	last := len(b.Calls) - 1
	b.Calls[last] = Call{}
	b.Calls = b.Calls[:last]
}

// AddClause appends a clause to c, which is the latest call. The pointer is good until the next AddClause.
func (b *Batch) AddClause(c *Call, key []byte) *Clause {
	if len(b.clauses) == cap(b.clauses) {
		b.ReserveClauses(2*len(c.Clauses) + 1)
		b.clauses = append(b.clauses, c.Clauses...)
	}
	clause := extend(&b.clauses)
	clause.Key = key
	c.Clauses = b.clauses[len(b.clauses)-len(c.Clauses)-1:]
	return clause
}

// ClauseSize is the memory that a batch needs for each key of a call.
const ClauseSize = int(unsafe.Sizeof(Clause{}))

// largestBlock is the most clauses that a batch keeps room for. It is more than any batch of ordinary calls has.
const largestBlock = 16 << 10

// ReserveClauses makes room for a call that is about to get count clauses.
//
// Earlier calls keep pointing into the block that their clauses are in. So a full block
// is left to them and a new one begun: growing it would keep every smaller copy alive.
func (b *Batch) ReserveClauses(count int) {
	if cap(b.clauses)-len(b.clauses) < count {
		b.clauses = make([]Clause, 0, max(count, min(2*cap(b.clauses), largestBlock)))
	}
}

// NewLimit returns room for a limit that lasts as long as the batch.
func (b *Batch) NewLimit() *Limit { return extend(&b.limits) }

// extend lengthens s by one element, which holds whatever was left there.
func extend[T any](s *[]T) *T {
	if len(*s) == cap(*s) {
		var zero T
		*s = append(*s, zero)
	} else {
		*s = (*s)[:len(*s)+1]
	}
	return &(*s)[len(*s)-1]
}

// Fail answers every call with err.
func (b *Batch) Fail(err *Error) {
	for i := range b.Calls {
		b.Calls[i].Result = Result{Err: err}
	}
}

// Has reports whether the operation of any call has one of the traits.
func (b *Batch) Has(traits Trait) bool {
	for i := range b.Calls {
		if b.Calls[i].Op.Has(traits) {
			return true
		}
	}
	return false
}

// Strict reports whether any call must be durable before it is answered, whatever the durability.
func (b *Batch) Strict() bool {
	for i := range b.Calls {
		if c := &b.Calls[i]; c.Token != nil || c.Op.Has(Strict) {
			return true
		}
	}
	return false
}
