package transport

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/clock/clocktest"
)

func TestRivalThatGotAPreVoteHasAHeadStart(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		tieBreak := preVoteTieBreak{self: "b", headStart: func() time.Duration { return time.Second }}
		tieBreak.grantedTo("a")
		time.Sleep(400 * time.Millisecond)
		var response raft.RequestPreVoteResponse
		err := tieBreak.ask(&response, func() error {
			response.Granted = true
			return nil
		})
		if err != nil || clock.Uptime() != time.Second || !response.Granted {
			t.Errorf("the node asked after %v, and goes on: %t; error: %v", clock.Uptime(), response.Granted, err)
		}
	})
}
