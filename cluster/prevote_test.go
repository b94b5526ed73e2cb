package cluster

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func TestRivalThatGotAPreVoteHasAHeadStart(t *testing.T) {
	onFakeTime(t, func(t *testing.T) {
		tieBreak := preVoteTieBreak{self: "b", headStart: func() time.Duration { return time.Second }}
		tieBreak.grantedTo("a")
		time.Sleep(400 * time.Millisecond)
		var response raft.RequestPreVoteResponse
		err := tieBreak.ask(&response, func() error {
			response.Granted = true
			return nil
		})
		if err != nil || uptime() != time.Second || !response.Granted {
			t.Errorf("the node asked after %v, and goes on: %t; error: %v", uptime(), response.Granted, err)
		}
	})
}
