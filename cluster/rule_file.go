package cluster

import (
	"sync/atomic"
	"time"

	"throttled/engine/rules"
)

// RuleFileState says whether a node's rules file is the one in force.
type RuleFileState string

// The states. A node with no file is RuleFileOK unless a file owns the rules.
const (
	RuleFileOK      RuleFileState = "ok"
	RuleFileDiffers RuleFileState = "differs"
	RuleFileInvalid RuleFileState = "invalid"
)

// RuleFileStatus is a reading of a node's rules file.
type RuleFileStatus struct {
	State RuleFileState
	// Digest is that of the node's file, and InForce that of the file that owns the rules. Each is empty if there is none.
	Digest, InForce string
}

// RuleFile is this node's copy of the file that --rules names. The zero value
// stands for a node without that flag. It is safe for concurrent use.
type RuleFile struct {
	current atomic.Pointer[fileReading]
}

// fileReading is a valid file, or why it is not one.
type fileReading struct {
	file *rules.File
	err  error
}

// Update takes the file's new text, and returns what is wrong with it.
func (f *RuleFile) Update(text []byte) error {
	file, _, err := rules.ReadFile(text, time.Now().UnixNano())
	if err != nil {
		f.Spoil(err)
		return err
	}
	f.current.Store(&fileReading{file: file})
	return nil
}

// Spoil records why the file cannot be used.
func (f *RuleFile) Spoil(err error) { f.current.Store(&fileReading{err: err}) }

// read returns neither a file nor an error for a node without the flag.
func (f *RuleFile) read() (*rules.File, error) {
	if reading := f.current.Load(); reading != nil {
		return reading.file, reading.err
	}
	return nil, nil
}

// Err returns why the file cannot be used, or nil.
func (f *RuleFile) Err() error {
	_, err := f.read()
	return err
}

// fileVote is what a node tells its peers of its rules file: the digest, or one of these.
type fileVote string

const (
	// abstention comes from a node whose file is invalid, and from release 1.
	abstention fileVote = ""
	noFile     fileVote = "none"
)

func (f *RuleFile) vote() fileVote {
	switch file, err := f.read(); {
	case err != nil:
		return abstention
	case file == nil:
		return noFile
	default:
		return fileVote(file.Digest)
	}
}

// winner returns the vote that a majority of all voters has cast, or abstention.
func winner(votes []fileVote) fileVote {
	counts := map[fileVote]int{}
	for _, vote := range votes {
		counts[vote]++
		if counts[vote] >= majority(len(votes)) {
			return vote
		}
	}
	return abstention
}
