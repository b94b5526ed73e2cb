package persistence

import (
	"testing"

	"github.com/hashicorp/go-hclog"
)

func TestHalfAVoteIsNoVote(t *testing.T) {
	path := t.TempDir()
	open := func() *Store {
		d, err := Open(path, hclog.NewNullLogger())
		if err != nil {
			t.Fatal(err)
		}
		return d.Store
	}
	// The names and the order are those of Raft's persistVote.
	termName, candidateName := []byte("LastVoteTerm"), []byte("LastVoteCand")
	s := open()
	if candidate, err := s.Get(candidateName); candidate != nil || err == nil || err.Error() != "not found" {
		t.Errorf("a new store has voted for %q, %v", candidate, err)
	}
	_ = s.SetUint64(termName, 300)
	_ = s.Set(candidateName, []byte("earlier"))
	_ = s.SetUint64(termName, 301)
	_ = s.Close()

	s = open()
	defer s.Close()
	term, _ := s.GetUint64(termName)
	if candidate, _ := s.Get(candidateName); term != 300 || string(candidate) != "earlier" {
		t.Errorf("the vote is for %q in term %d, want the earlier one in 300", candidate, term)
	}
}
