package network

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// maxInFlight bounds the reads that are on their way, as TCP's window does. It allows for 32 MiB in a round trip.
const maxInFlight = 1024

type packet struct {
	data    []byte
	arrival time.Time
}

// delayLine writes bytes to the sink in order, each at its time of arrival,
// without holding up the sender. Only one goroutine may call its methods.
type delayLine struct {
	source, sink net.Conn
	// packets is nil until something has had to wait, which on most connections nothing does.
	packets    chan packet
	inFlight   atomic.Int64
	delivering sync.WaitGroup
}

func (l *delayLine) send(data []byte, arrival time.Time) {
	if l.inFlight.Load() == 0 && time.Until(arrival) <= 0 {
		l.write(data)
		return
	}
	if l.packets == nil {
		l.packets = make(chan packet, maxInFlight)
		l.delivering.Go(l.deliver)
	}
	l.inFlight.Add(1)
	l.packets <- packet{bytes.Clone(data), arrival}
}

func (l *delayLine) deliver() {
	for p := range l.packets {
		time.Sleep(time.Until(p.arrival))
		l.write(p.data)
		l.inFlight.Add(-1)
	}
}

func (l *delayLine) write(data []byte) {
	if _, err := l.sink.Write(data); err != nil {
		_ = l.source.Close()
	}
}

// close delivers what is on its way, and then the end of the stream.
func (l *delayLine) close() {
	if l.packets != nil {
		close(l.packets)
		l.delivering.Wait()
	}
	_ = l.sink.(*net.TCPConn).CloseWrite()
}
