package load

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// callers is a Generator with a goroutine for each connection, for the ways in
// that an event loop cannot drive: TLS and client libraries.
type callers struct {
	depth   int
	each    []caller
	closers []func()

	mu     sync.Mutex // guards source, and the Result of a run
	source *source
}

// A caller sends one batch at a time.
type caller interface {
	prepare(*source)
	exchange(context.Context) (denied int, err error)
}

func newCallers(shape Shape) *callers {
	return &callers{depth: shape.Depth, source: newSource(shape.Keys)}
}

func (g *callers) Close() {
	for _, closeOne := range g.closers {
		closeOne()
	}
}

func (g *callers) Run(ctx context.Context, calls int) (Result, error) {
	result, start := newResult(), time.Now()
	group, running := errgroup.WithContext(ctx)
	// The end of the run must not cut off a batch that is in flight.
	lasting := context.WithoutCancel(ctx)
	var sent atomic.Int64
	depth := int64(g.depth)
	for _, c := range g.each {
		group.Go(func() (err error) {
			for running.Err() == nil && err == nil && sent.Add(depth)-depth < int64(calls) {
				err = g.call(lasting, c, start, &result)
			}
			g.mu.Lock()
			defer g.mu.Unlock()
			result.stop(time.Since(start))
			return err
		})
	}
	err := group.Wait()
	return result, err
}

func (g *callers) call(ctx context.Context, c caller, start time.Time, result *Result) error {
	g.mu.Lock()
	c.prepare(g.source)
	g.mu.Unlock()
	due := time.Since(start)
	denied, err := c.exchange(ctx)
	if err != nil {
		return err
	}
	answered := time.Since(start)
	g.mu.Lock()
	defer g.mu.Unlock()
	return result.record(g.depth, denied, due, answered)
}

// DialTLS opens the connections of shape over TLS.
func DialTLS(addr string, shape Shape, config *tls.Config) (Generator, error) {
	g := newCallers(shape)
	for range shape.Connections {
		conn, err := tls.DialWithDialer(&net.Dialer{Timeout: replyTimeout}, "tcp", addr, config)
		if err != nil {
			g.Close()
			return nil, err
		}
		g.closers = append(g.closers, func() { _ = conn.Close() })
		g.each = append(g.each, &stream{conn: conn, batch: newBatch(shape.Script, shape.Depth), inbox: make([]byte, 16<<10)})
	}
	return g, nil
}

// A stream is a caller on a connection of its own.
type stream struct {
	conn    net.Conn
	batch   *batch
	inbox   []byte
	replies tally
}

func (s *stream) prepare(src *source) { s.batch.next(src) }

func (s *stream) exchange(context.Context) (int, error) {
	if err := s.conn.SetDeadline(time.Now().Add(replyTimeout)); err != nil {
		return 0, err
	}
	if _, err := s.conn.Write(s.batch.request); err != nil {
		return 0, err
	}
	for {
		n, err := s.conn.Read(s.inbox)
		if err != nil {
			return 0, err
		}
		if done, denied, err := s.replies.add(s.batch, s.inbox[:n]); done || err != nil {
			return denied, err
		}
	}
}
