package engine

// Workload sorts heavy batches into kinds that must not queue behind each other.
type Workload uint8

// The kinds of heavy work.
const (
	// LookUp reads one key, or a summary of bounded size.
	LookUp Workload = iota
	// Listing reads many keys or all rules.
	Listing
	// BulkChange replaces all rules, or drops all keys.
	BulkChange
	// Workloads is the number of kinds.
	Workloads
)

// Workload returns the kind of a batch that has a Heavy call. If it has several, the slowest kind counts.
func (b *Batch) Workload() Workload {
	workload := LookUp
	for i := range b.Calls {
		switch op := b.Calls[i].Op; {
		case op.Has(Heavy) && op.Has(Writes):
			return BulkChange
		case op == OpScan || op == OpKeys || op == OpRuleList:
			workload = Listing
		}
	}
	return workload
}
