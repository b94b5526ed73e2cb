//go:build !linux

package socket

import (
	"errors"
	"syscall"
	"time"
)

// DirectIO does nothing outside Linux. Reads are ordinary ones, and every reply goes through the backlog.
type DirectIO struct{}

func (*DirectIO) open(syscall.Conn)                       {}
func (*DirectIO) tryWrite([]byte) int                     { return 0 }
func (*DirectIO) ReadWhile(func() []byte, func(int) bool) {}
func (*DirectIO) AwaitHangUp() bool                       { return false }
func (*DirectIO) HasHungUp() bool                         { return false }

// Detach always fails outside Linux, so each connection stays with its own goroutine.
func (*Socket) Detach() (Descriptor, bool) { return 0, false }
func (*Socket) Attach(Descriptor)          {}
func (Descriptor) TryRead([]byte) int      { return 0 }
func (Descriptor) TryWrite([]byte) int     { return 0 }

// Poller needs epoll, so none can be made outside Linux.
type Poller struct{}

func NewPoller() (Poller, error)                             { return Poller{}, errors.ErrUnsupported }
func (Poller) Add(Descriptor) error                          { return errors.ErrUnsupported }
func (Poller) Remove(Descriptor)                             {}
func (Poller) Wait([]Descriptor, time.Duration) []Descriptor { return nil }
func (Poller) Close()                                        {}
