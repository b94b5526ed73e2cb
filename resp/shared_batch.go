package resp

import (
	"context"
	"math"
	"time"

	"throttled/engine/call"
	"throttled/service"
)

// sharedBatch is the batch of an event loop. It takes one read from each client that is ready,
// is run once, and is answered with one write to each client. Then it is used again.
//
// If the run is slow, as in an outage, a timer takes the batch's clients out of the loop and
// serves the others with a new sharedBatch. The goroutine of the old one answers its clients,
// gives them back and ends. So a slow batch holds up only its own calls.
//
// If some calls have to wait for a commit, the others are answered first. The loop then waits with
// them only if all its clients are of that kind, since one large batch for each commit serves those
// best. Otherwise it is taken over at once, so that no quick client waits for another's commit.
type sharedBatch struct {
	loop  *eventLoop
	batch *batch
	// clients are those with commands in the batch, in the order of their sections.
	clients []*loopClient
	// commands is how many they have sent.
	commands int
	// takeOver is the timer that replaces a slow batch. It closes takenOver once the clients are out of the loop.
	takeOver  *time.Timer
	takenOver chan struct{}
}

func newSharedBatch(loop *eventLoop) *sharedBatch {
	s := &sharedBatch{loop: loop, batch: newBatch(loop.server.inputs), takenOver: make(chan struct{})}
	s.takeOver = time.AfterFunc(math.MaxInt64, func() {
		for _, client := range s.clients {
			loop.remove(client)
		}
		close(s.takenOver)
		loop.run(true)
	})
	s.takeOver.Stop()
	s.batch.BeforeCommit = s.answerReadyClients
	return s
}

// gather adds what the ready clients have sent. It reports whether there were some, and none of them was in the batch already.
func (s *sharedBatch) gather(ready []*loopClient) (allNew bool) {
	allNew = len(ready) > 0
	for _, client := range ready {
		if client.inBatch {
			allNew = false
			continue
		}
		commands := s.read(client)
		if commands == 0 {
			s.loop.giveBack(client)
		} else {
			s.clients = append(s.clients, client)
		}
	}
	return allNew
}

// read adds a client's commands to the batch, up to the first that an event loop may not serve, and returns how many it added.
func (s *sharedBatch) read(client *loopClient) (commands int) {
	c := client.conn
	room := c.input.Room()
	n := client.descriptor.TryRead(room[:min(len(room), c.server.loops.maxBytes)])
	c.input.Filled(n)
	if n == 0 || c.isDisconnected() {
		return 0
	}
	from := s.batch.end()
	c.batch = s.batch
	commands = c.dispatch(&c.input, fromEventLoop)
	c.batch = nil
	client.inBatch, client.section = commands > 0, section{from, s.batch.end()}
	s.commands += commands
	return commands
}

// finish runs the batch and answers its clients. It reports whether the batch had to wait for a
// disk or a peer, and whether another goroutine has meanwhile replaced this one in the loop.
func (s *sharedBatch) finish() (delayed, replaced bool) {
	if len(s.clients) == 0 {
		return false, false
	}
	replaced = s.run()
	for _, client := range s.clients {
		if !replaced && s.batch.Delay != call.ForCommit {
			s.loop.noteWait(client, false)
		}
		s.answerAndRelease(client, replaced)
	}
	delayed = s.batch.Delay != call.NoDelay
	s.batch.clear()
	clear(s.clients)
	s.clients, s.commands = s.clients[:0], 0
	return delayed, replaced
}

// run gives every call its result, and reports whether the loop was taken over meanwhile.
func (s *sharedBatch) run() (replaced bool) {
	server := s.loop.server
	server.service.Counters.Commands.Add(int64(s.commands))
	if len(s.batch.Calls) == 0 {
		return false
	}
	s.takeOver.Reset(s.loop.slowBatchTime)
	server.service.Run(context.Background(), &s.batch.Batch, service.Caller{ObserveLatency: server.options.ObserveLatency})
	return s.stopTakeOver()
}

// stopTakeOver stops the timer. If that is too late, it waits until the clients are out of the loop, and reports true.
func (s *sharedBatch) stopTakeOver() (replaced bool) {
	stoppedInTime := s.takeOver.Stop()
	if !stoppedInTime {
		<-s.takenOver
	}
	return !stoppedInTime
}

// answerReadyClients sends the replies that need no commit, and leaves in the batch only the clients that wait for one.
func (s *sharedBatch) answerReadyClients() {
	replaced := s.stopTakeOver()
	waiting := s.clients[:0]
	for _, client := range s.clients {
		ready := s.batch.readyPart(client.section)
		waits := ready != client.section
		if !replaced {
			s.loop.noteWait(client, waits)
		}
		if !waits {
			s.answerAndRelease(client, replaced)
			continue
		}
		if ready.to.call > ready.from.call {
			s.write(client, ready)
			client.section.from = ready.to
		}
		waiting = append(waiting, client)
	}
	clear(s.clients[len(waiting):])
	s.clients = waiting
	switch {
	case replaced:
	case s.loop.quickClients.Load() > 0:
		s.takeOver.Reset(0)
	default:
		s.takeOver.Reset(s.loop.slowBatchTime)
	}
}

// answerAndRelease writes the rest of a client's replies, and gives the client back unless it may stay in the loop.
func (s *sharedBatch) answerAndRelease(client *loopClient, replaced bool) {
	s.write(client, client.section)
	client.inBatch = false
	if replaced {
		close(client.returned)
	} else if client.unsent != nil || !client.conn.input.Drained() {
		s.loop.giveBack(client)
	}
}

// write sends the replies to a part of a client's section. It needs only that part's calls to have results.
func (s *sharedBatch) write(client *loopClient, part section) {
	replies := client.conn.replies(s.batch, part)
	if client.unsent == nil {
		replies = replies[client.descriptor.TryWrite(replies):]
	}
	client.unsent = append(client.unsent, replies...)
}
