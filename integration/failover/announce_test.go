//go:build unix

package failover

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"throttled/integration/harness"
)

// Each client knows only the first leader, so it can outlive that only by what CLUSTER told it.
func TestClusterClientsFollowAFailover(t *testing.T) {
	t.Parallel()
	c := layOut(t, 3, harness.Config{})
	for _, s := range c.Nodes {
		setFlag(s, "--announce", s.Addr)
	}
	first, follower, _ := roles(t, start(t, c))
	wantPrimary := func(asked, primary *harness.Server) {
		t.Helper()
		awaitReply(t, asked, "CLUSTER SLOTS", "0 16383 127.0.0.1 "+harness.Port(primary.Addr)+" ...")
	}
	wantPrimary(follower, first)

	goRedis := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{first.Addr}, ClusterStateReloadInterval: 200 * time.Millisecond})
	defer goRedis.Close()
	viaRueidis, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{first.Addr}})
	harness.Check(t, err)
	defer viaRueidis.Close()
	if mode := viaRueidis.Mode(); mode != rueidis.ClientModeCluster {
		t.Fatalf("rueidis is in %s mode", mode)
	}
	clients := map[string]func(ctx context.Context, id string) ([]int64, error){
		"go-redis": func(ctx context.Context, id string) ([]int64, error) {
			return goRedis.Do(ctx, "CL.TAKE", "a", "fixed-window", 10, "1h", "ID", id).Int64Slice()
		},
		"rueidis": func(ctx context.Context, id string) ([]int64, error) {
			return viaRueidis.Do(ctx, viaRueidis.B().Arbitrary("CL.TAKE").Keys("b").Args("fixed-window", "10", "1h", "ID", id).Build()).AsIntSlice()
		},
	}
	takeWithEach := func(left int64) {
		t.Helper()
		for name, take := range clients {
			var reply []int64
			harness.Eventually(t, func() (err error) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				reply, err = take(ctx, fmt.Sprint(left))
				return err
			})
			if reply[0] != 0 || reply[2] != left {
				t.Errorf("%s got %v, want a grant that leaves %d", name, reply, left)
			}
		}
	}
	takeWithEach(9)
	killLeader(t, c)
	takeWithEach(8)
	wantPrimary(follower, leaderOf(t, c))
}
