package engine

// Trait is a set of facts about an operation.
type Trait uint8

// The traits.
const (
	// Writes marks an operation that may change state.
	Writes Trait = 1 << iota
	// Strict marks a change that is never acknowledged before it is durable.
	Strict
	// Heavy marks an operation whose cost or reply grows with the data. Outside a
	// group it must be the last of its batch, or it may see what later calls do.
	Heavy
	// exclusive marks a change to something that every call reads.
	exclusive
	// global marks an operation that looks beyond its own keys.
	global
)

// Has reports whether the operation has one of the traits.
func (op Op) Has(traits Trait) bool { return operations[op].traits&traits != 0 }

type operation struct {
	run    func(*run, *Call) *Error
	traits Trait
	// keyed says that the operation needs at least one clause.
	keyed bool
}

var operations [opCount]operation

// The table is filled here because its functions refer back to it.
func init() {
	const admin = Writes | Strict | exclusive
	operations = [opCount]operation{
		OpTake:       {(*run).take, Writes, true},
		OpPeek:       {(*run).take, 0, true},
		OpAdjust:     {(*run).take, Writes, true},
		OpRelease:    {(*run).releaseOrRenew, Writes, true},
		OpRenew:      {(*run).releaseOrRenew, Writes, true},
		OpInspect:    {(*run).inspect, Heavy, true},
		OpDelete:     {(*run).deleteKeys, Writes | Strict, true},
		OpExists:     {(*run).exists, 0, true},
		OpTTL:        {(*run).timeToLive, 0, true},
		OpSize:       {(*run).size, global, false},
		OpScan:       {(*run).scan, Heavy | global, false},
		OpKeys:       {(*run).listKeys, Heavy | global, false},
		OpFlush:      {(*run).flush, admin | Heavy, false},
		OpTop:        {(*run).top, Heavy, false},
		OpRuleSet:    {(*run).setRule, admin, false},
		OpRuleDel:    {(*run).deleteRule, admin, false},
		OpRuleGet:    {(*run).getRule, 0, true},
		OpRuleList:   {(*run).listRules, Heavy, false},
		OpRuleLoad:   {(*run).loadRules, admin | Heavy, false},
		OpRuleFile:   {(*run).loadRules, admin | Heavy, false},
		OpRuleDisown: {(*run).disownRules, admin, false},
		OpReport:     {(*run).report, Writes | exclusive, false},
		OpCensus:     {(*run).census, Heavy, false},
		opReclaim:    {(*run).reclaim, Writes, true},
		opReap:       {(*run).reap, Writes, true},
	}
}
