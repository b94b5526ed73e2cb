// Package rulefile keeps in force the rules file that a majority of the voters have. It owns this
// node's copy of the file, the vote on it, and the decision to load it. It does not know how votes
// travel or how a change is committed: its caller supplies the votes and runs each [Load].
package rulefile

import (
	"sync/atomic"
	"time"

	"throttled/cluster/internal/quorum"
	"throttled/engine/rules"
)

// State says whether a node's rules file is the one in force.
type State string

// The states. A node with no file is OK unless a file owns the rules.
const (
	OK      State = "ok"
	Differs State = "differs"
	Invalid State = "invalid"
)

// Status is a reading of a node's rules file.
type Status struct {
	State State
	// Digest is that of the node's file, and InForce that of the file that owns the rules. Each is empty if there is none.
	Digest, InForce string
}

// File is this node's copy of the file that --rules names. The zero value
// stands for a node without that flag. It is safe for concurrent use.
type File struct {
	current atomic.Pointer[fileReading]
}

// fileReading holds either a valid file or the reason why the file is not valid.
type fileReading struct {
	file *rules.File
	err  error
}

// Update takes the file's new text, and returns what is wrong with it.
func (f *File) Update(text []byte) error {
	file, _, err := rules.ReadFile(text, time.Now().UnixNano())
	if err != nil {
		f.SetError(err)
		return err
	}
	f.current.Store(&fileReading{file: file})
	return nil
}

// SetError records that the file cannot be used, and why.
func (f *File) SetError(err error) { f.current.Store(&fileReading{err: err}) }

// read returns the file or its error. Both are nil for a node that has no rules file.
func (f *File) read() (*rules.File, error) {
	if reading := f.current.Load(); reading != nil {
		return reading.file, reading.err
	}
	return nil, nil
}

// Err returns why the file cannot be used, or nil.
func (f *File) Err() error {
	_, err := f.read()
	return err
}

// Vote is what a node tells its peers of its rules file: the file's digest, or one of the
// constants below.
type Vote string

const (
	// Abstention comes from a node whose file is invalid, and from release 0.1.0.
	Abstention Vote = ""
	noFile     Vote = "none"
)

// Vote returns this node's vote.
func (f *File) Vote() Vote {
	switch file, err := f.read(); {
	case err != nil:
		return Abstention
	case file == nil:
		return noFile
	default:
		return Vote(file.Digest)
	}
}

// winner returns the vote that a majority of all voters has cast, or abstention.
func winner(votes []Vote) Vote {
	counts := map[Vote]int{}
	for _, vote := range votes {
		counts[vote]++
		if counts[vote] >= quorum.Size(len(votes)) {
			return vote
		}
	}
	return Abstention
}
