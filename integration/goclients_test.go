//go:build !race

// rueidis is slow to compile with the race detector, which has nothing
// to find in these tests.

package integration

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"throttled/integration/harness"
)

func TestGoRedis(t *testing.T) {
	withAndWithoutPassword(t, func(t *testing.T, url string) {
		options, err := redis.ParseURL(url)
		harness.Check(t, err)
		client, ctx := redis.NewClient(options), t.Context()
		defer client.Close()
		wantResult(t, []int64{0, 5, 4, -1, 3600})(client.Do(ctx, "CL.THROTTLE", "a", 4, 1, 3600).Int64Slice())

		for key, pipe := range map[string]redis.Pipeliner{"b": client.Pipeline(), "c": client.TxPipeline()} {
			take, exists := pipe.Do(ctx, "CL.TAKE", key, "sliding-log", 2, "1h"), pipe.Exists(ctx, key)
			_, err := pipe.Exec(ctx)
			harness.Check(t, err)
			wantResult(t, []int64{0, 2, 1, 0, 3600000, 0})(take.Int64Slice())
			wantResult(t, int64(1))(exists.Result())
		}

		script := redis.NewScript("return redis.call('CL.THROTTLE', KEYS[1], 0, 1, 3600)[1]")
		wantResult(t, 0)(script.Run(ctx, client, []string{"d"}).Int())
		wantResult(t, 1)(script.Run(ctx, client, []string{"d"}).Int())
		if err := client.Do(ctx, "CL.TAKE", "no-rule").Err(); !redis.HasErrorPrefix(err, "NORULE") {
			t.Errorf("got %v, want NORULE", err)
		}

		// Each of these has a parser of its own in the client.
		wantResult(t, map[string]string{"databases": "1"})(client.ConfigGet(ctx, "databases").Result())
		commands, err := client.Command(ctx).Result()
		harness.Check(t, err)
		wantResult(t, int8(1))(commands["cl.throttle"].FirstKeyPos, nil)
		harness.Check(t, client.ClientInfo(ctx).Err())
		harness.Check(t, client.Time(ctx).Err())
		if ttl := client.TTL(ctx, "a").Val(); ttl < 59*time.Minute || ttl > time.Hour {
			t.Errorf("TTL is %v, want an hour", ttl)
		}
	})
}

func TestRueidis(t *testing.T) {
	withAndWithoutPassword(t, func(t *testing.T, url string) {
		client, err := rueidis.NewClient(rueidis.MustParseURL(url))
		harness.Check(t, err)
		defer client.Close()
		wantResult(t, rueidis.ClientModeStandalone)(client.Mode(), nil)

		throttle := client.B().ClThrottle().Key("a").MaxBurst(4).CountPerPeriod(1).Period(3600).Build()
		wantResult(t, []int64{0, 5, 4, -1, 3600})(client.Do(t.Context(), throttle).AsIntSlice())
		replies := client.DoMulti(t.Context(),
			client.B().Arbitrary("CL.TAKE").Keys("b").Args("sliding-log", "2", "1h").Build(),
			client.B().Del().Key("b").Build())
		wantResult(t, []int64{0, 2, 1, 0, 3600000, 0})(replies[0].AsIntSlice())
		wantResult(t, int64(1))(replies[1].AsInt64())
	})
}
