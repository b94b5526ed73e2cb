package cluster

import (
	"bufio"
	"net"
	"sync"

	"throttled/engine/call"
)

// maxHeldReplies bounds the batches of one link that wait for their commit.
const maxHeldReplies = 4096

// heldReply is a forwarded batch that has been decided.
type heldReply struct {
	ticket ticket
	frame  *[]byte
}

var replyFrames = sync.Pool{New: func() any { return new([]byte) }}

// serveLink is the leader's end of a link. It decides batches as they arrive
// and does not wait for one's commit before it begins the next. The clients of a
// strict follower get strict answers, whatever this node's durability.
func (n *Node) serveLink(conn net.Conn, strictFollower bool) {
	n.servedLinks.Add(1)
	defer n.servedLinks.Add(-1)
	held := make(chan heldReply, maxHeldReplies)
	var replying sync.WaitGroup
	replying.Go(func() { sendReplies(&pacedConn{Conn: conn, stall: n.timeouts.idle}, held) })
	defer replying.Wait()
	defer close(held)

	in := bufio.NewReaderSize(conn, linkBuffer)
	var batch call.Batch
	var frame []byte
	for {
		var err error
		if frame, err = readFrame(in, frame); err != nil {
			return
		}
		reply := heldReply{ticket{outcome: notApplied}, replyFrames.Get().(*[]byte)}
		if err := batch.ReadCalls(frame); err != nil {
			n.warnings.warn("cannot read a forwarded batch", "peer", conn.RemoteAddr(), "error", err)
		} else if e := n.epoch.Load(); e != nil {
			reply.ticket = e.beginAs(&batch, n.options.Relaxed && !strictFollower)
		}
		*reply.frame = appendFrame(*reply.frame, func(dst []byte) []byte {
			return batch.AppendResults(append(dst, byte(answered)))
		})
		held <- reply
		if len(frame) > 16*linkBuffer {
			batch = call.Batch{}
		}
	}
}

func sendReplies(conn net.Conn, held <-chan heldReply) {
	out := bufio.NewWriterSize(conn, linkBuffer)
	for reply := range held {
		if reply.ticket.pending() {
			_ = out.Flush()
		}
		if result := reply.ticket.wait(); result != answered {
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
