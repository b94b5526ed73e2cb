// Package admission keeps a crowd of clients from using up what a node needs
// for its peers, its disk and its other clients. It shares out file
// descriptors, places for connections and turns on the processors. It knows no
// protocol: whoever is refused or evicted is told so by the caller.
package admission

import (
	"container/list"
	"sync"
	"time"
)

// GracePeriod is how long a new connection is safe from eviction, so that it has time to sign in or send a request.
// Without it, clients that reconnect in a storm would evict each other and none would get in.
const GracePeriod = 100 * time.Millisecond

// Pool is a fixed number of places for connections. When all are taken, a new
// connection takes the place that has been evictable for longest.
//
// Only one goroutine, the accept loop, may call Acquire. The methods of a Place are safe for concurrent use.
type Pool struct {
	size int
	// changed wakes Acquire when a place is released or becomes evictable or protected.
	changed chan struct{}

	mutex sync.Mutex
	taken int
	// evictable holds the places that may be taken over, the first to go at the front.
	evictable list.List
	// evicting counts the places whose holders have been told to leave and have not yet.
	evicting int
}

// Place is one connection's share of a Pool. It cannot be evicted until its holder allows that.
type Place struct {
	pool  *Pool
	evict func()

	// The pool's mutex guards the rest.
	element           *list.Element
	evictableAt       time.Time
	evicted, released bool
}

// NewPool returns a pool of size places.
func NewPool(size int) *Pool { return &Pool{size: size, changed: make(chan struct{}, 1)} }

// Acquire returns a place, or nil if all are taken and none is evictable. It waits, if it has to, for the
// rest of a grace period and for the evicted holder to leave, so the pool never holds more than its size.
//
// If the new place is evicted in its turn, evict is called once, and must lead promptly to Release.
func (p *Pool) Acquire(evict func()) *Place {
	for {
		p.mutex.Lock()
		if p.taken < p.size {
			p.taken++
			p.mutex.Unlock()
			return &Place{pool: p, evict: evict}
		}
		if p.evicting == 0 && p.evictable.Len() == 0 {
			p.mutex.Unlock()
			return nil
		}
		victim, wait := p.chooseVictim()
		p.mutex.Unlock()
		if victim != nil {
			victim.evict()
		}
		select {
		case <-p.changed:
		case <-time.After(wait):
		}
	}
}

// chooseVictim marks a place as evicted, unless one is being vacated already or
// the first is still in its grace period. It also returns when to look again.
func (p *Pool) chooseVictim() (victim *Place, wait time.Duration) {
	if p.evicting > 0 {
		return nil, GracePeriod
	}
	first := p.evictable.Front().Value.(*Place)
	if left := time.Until(first.evictableAt); left > 0 {
		return nil, left
	}
	first.unlist()
	first.evicted = true
	p.evicting++
	return first, GracePeriod
}

// EvictableAfterGrace lets a newcomer take the place once GracePeriod has passed from now.
func (pl *Place) EvictableAfterGrace() {
	pl.change(func() {
		pl.evictableAt = time.Now().Add(GracePeriod)
		pl.element = pl.pool.evictable.PushBack(pl)
	})
}

// EvictableNow lets a newcomer take the place at once, ahead of those that were given a grace period.
func (pl *Place) EvictableNow() {
	pl.change(func() {
		pl.evictableAt = time.Time{}
		pl.element = pl.pool.evictable.PushFront(pl)
	})
}

// Protect stops the place from being evicted. It reports false if that comes too late.
func (pl *Place) Protect() (kept bool) {
	pl.change(func() { kept = true })
	return kept
}

// change takes the place off the list of evictable ones and calls relist, unless it has been evicted or released.
func (pl *Place) change(relist func()) {
	pl.pool.mutex.Lock()
	defer pl.pool.mutex.Unlock()
	if !pl.evicted && !pl.released {
		pl.unlist()
		relist()
		pl.pool.wake()
	}
}

// Release gives the place back, once the connection is closed. It may be called more than once.
func (pl *Place) Release() {
	p := pl.pool
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if pl.released {
		return
	}
	pl.unlist()
	pl.released = true
	p.taken--
	if pl.evicted {
		p.evicting--
	}
	p.wake()
}

func (pl *Place) unlist() {
	if pl.element != nil {
		pl.pool.evictable.Remove(pl.element)
		pl.element = nil
	}
}

func (p *Pool) wake() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}
