package forward

import (
	"bufio"
	"net"
	"sync"
	"sync/atomic"

	"throttled/cluster/internal/logging"
	"throttled/cluster/internal/peer"
	"throttled/cluster/internal/replica"
	"throttled/cluster/internal/timeout"
	"throttled/engine/call"
)

// Server is the leader's side of forwarding. It is safe for concurrent use.
type Server struct {
	Timeouts *timeout.Policy
	Warnings *logging.Warnings

	links atomic.Int64
}

// Links returns how many followers' links are open.
func (s *Server) Links() int64 { return s.links.Load() }

// maxHeldReplies bounds the batches of one link that wait for their commit.
const maxHeldReplies = 4096

// heldReply is a forwarded batch that waits for its commit. reply is nil if its results have been sent ahead.
type heldReply struct {
	decision replica.Decision
	reply    []byte
}

// Serve answers one link until it fails. It decides batches as they arrive, and does not wait for
// one's commit before it begins the next. A follower that knows only format 1 gets each reply
// whole and in order. Any other gets the results at once, so that no call waits for another's commit.
func (s *Server) Serve(conn net.Conn, wholeReplies bool, decide func(*call.Batch) replica.Decision) {
	s.links.Add(1)
	defer s.links.Add(-1)
	out := &replyWriter{out: bufio.NewWriterSize(&peer.PacedConn{Conn: conn, Stall: s.Timeouts.Idle}, linkBuffer)}
	held := make(chan heldReply, maxHeldReplies)
	var settling sync.WaitGroup
	settling.Go(func() { sendOutcomes(out, held) })
	defer settling.Wait()
	defer close(held)

	in := bufio.NewReaderSize(conn, linkBuffer)
	var batch call.Batch
	var frame, reply []byte
	for {
		var err error
		frame, err = readFrame(in, frame)
		if err != nil {
			return
		}
		decision := replica.Decided(replica.NotApplied)
		if err := batch.ReadCalls(frame); err != nil {
			s.Warnings.Warn("cannot read a forwarded batch", "peer", conn.RemoteAddr(), "error", err)
		} else {
			decision = decide(&batch)
		}
		// Replies share a write while more batches are at hand, unless those are slow to run.
		flush := !hasFrame(in) || batch.Has(call.Heavy)
		switch {
		case wholeReplies:
			held <- heldReply{decision, appendReply(nil, byte(replica.Answered), &batch)}
		case decision.Pending():
			reply = appendReply(recycle(reply), provisional, &batch)
			out.write(reply, flush)
			held <- heldReply{decision: decision}
		default:
			reply = appendReply(recycle(reply), byte(decision.Wait()), &batch)
			out.write(reply, flush)
		}
		if len(frame) > 16*linkBuffer {
			batch = call.Batch{}
		}
	}
}

// sendOutcomes writes the outcome of each held batch, in order, once it is known.
func sendOutcomes(out *replyWriter, held <-chan heldReply) {
	var short []byte
	for h := range held {
		if h.decision.Pending() {
			out.write(nil, true)
		}
		reply := h.reply
		switch outcome := h.decision.Wait(); {
		case reply == nil:
			short = appendReply(short[:0], settled+byte(outcome), nil)
			reply = short
		case outcome != replica.Answered:
			reply = appendReply(nil, byte(outcome), nil)
		}
		out.write(reply, len(held) == 0)
	}
}

// replyWriter lets two goroutines write whole frames to a link. It drops errors, which the link's reader meets too.
type replyWriter struct {
	mutex sync.Mutex
	out   *bufio.Writer
}

func (w *replyWriter) write(frame []byte, flush bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	_, _ = w.out.Write(frame)
	if flush {
		_ = w.out.Flush()
	}
}
