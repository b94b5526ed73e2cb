package replica

// Outcome is what became of one attempt to run a batch. Its values travel between nodes.
// If the batch has had to wait for a commit, the outcome is that of its Pending calls alone.
type Outcome byte

const (
	// Answered means that the batch has its results, and they may be given to the client.
	Answered Outcome = iota
	// NotApplied means that the batch has had no effect and never will, so it may be tried again.
	NotApplied
	// Unknown means that the batch's writes may yet commit.
	Unknown
)

// Decision stands for a batch that has run in the leader's engine, and says what must commit
// before it is answered.
type Decision struct {
	// epoch is nil if the outcome is known already.
	epoch   *Epoch
	outcome Outcome
	// change is the one that must commit, and done is closed when it has, or has been rolled back.
	change uint64
	// wroteIn is the change that has the batch's writes, or 0.
	wroteIn uint64
	// visibleFrom is the change whose commit lets other calls be answered from a pending call's writes, or 0.
	visibleFrom uint64
	done        <-chan struct{}
}

// Pending reports whether the batch has calls whose commit has not happened. If the epoch
// has ended, it never will, and Wait does not block.
func (d Decision) Pending() bool { return d.epoch != nil && d.epoch.committed.Load() < d.change }

// Wait returns the outcome, once it is known.
func (d Decision) Wait() Outcome {
	e := d.epoch
	if e == nil {
		return d.outcome
	}
	<-d.done
	if e.committed.Load() >= d.change {
		return Answered
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	wasSeen := d.visibleFrom != 0 && d.visibleFrom <= e.committed.Load()
	if wasSeen || d.wroteIn != 0 && d.wroteIn <= e.proposed {
		return Unknown
	}
	return NotApplied
}

// Decided returns a Decision whose outcome is already known.
func Decided(outcome Outcome) Decision { return Decision{outcome: outcome} }
