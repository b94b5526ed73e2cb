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

// heldReply is a forwarded batch that has been decided.
type heldReply struct {
	decision replica.Decision
	frame    *[]byte
}

var replyFrames = sync.Pool{New: func() any { return new([]byte) }}

// Serve answers one link until it fails. It decides batches as they arrive, and does not wait for
// one's commit before it begins the next.
func (s *Server) Serve(conn net.Conn, decide func(*call.Batch) replica.Decision) {
	s.links.Add(1)
	defer s.links.Add(-1)
	held := make(chan heldReply, maxHeldReplies)
	var replying sync.WaitGroup
	replying.Go(func() { sendReplies(&peer.PacedConn{Conn: conn, Stall: s.Timeouts.Idle}, held) })
	defer replying.Wait()
	defer close(held)

	in := bufio.NewReaderSize(conn, linkBuffer)
	var batch call.Batch
	var frame []byte
	for {
		var err error
		frame, err = readFrame(in, frame)
		if err != nil {
			return
		}
		reply := heldReply{replica.Decided(replica.NotApplied), replyFrames.Get().(*[]byte)}
		if err := batch.ReadCalls(frame); err != nil {
			s.Warnings.Warn("cannot read a forwarded batch", "peer", conn.RemoteAddr(), "error", err)
		} else {
			reply.decision = decide(&batch)
		}
		*reply.frame = appendFrame(*reply.frame, func(dst []byte) []byte {
			return batch.AppendResults(append(dst, byte(replica.Answered)))
		})
		held <- reply
		if len(frame) > 16*linkBuffer {
			batch = call.Batch{}
		}
	}
}

// sendReplies writes each reply, in order, once its outcome is known.
func sendReplies(conn net.Conn, held <-chan heldReply) {
	out := bufio.NewWriterSize(conn, linkBuffer)
	for reply := range held {
		if reply.decision.Pending() {
			_ = out.Flush()
		}
		if result := reply.decision.Wait(); result != replica.Answered {
			*reply.frame = appendFrame((*reply.frame)[:0], func(dst []byte) []byte { return append(dst, byte(result)) })
		}
		_, _ = out.Write(*reply.frame)
		*reply.frame = recycle(*reply.frame)
		replyFrames.Put(reply.frame)
		if len(held) == 0 {
			_ = out.Flush()
		}
	}
}
