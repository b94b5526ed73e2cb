package cluster

import (
	"sync/atomic"

	"throttled/persistence"
)

// identity keeps the node's persistence.Identity in memory as well as on disk.
type identity struct {
	value atomic.Pointer[persistence.Identity]
	save  func(persistence.Identity) error
}

func newIdentity(stored persistence.Identity, save func(persistence.Identity) error) *identity {
	i := &identity{save: save}
	i.value.Store(&stored)
	return i
}

// current is safe for concurrent use.
func (i *identity) current() persistence.Identity { return *i.value.Load() }

// update makes a change durable before anyone can read it. One goroutine at a time may call it.
func (i *identity) update(change func(*persistence.Identity)) error {
	changed := i.current()
	change(&changed)
	if changed == i.current() {
		return nil
	}
	if err := i.save(changed); err != nil {
		return err
	}
	i.value.Store(&changed)
	return nil
}
