package resp

import (
	"strings"
	"testing"

	"throttled/engine"
	"throttled/internal/secret"
	"throttled/resp/internal/loopback"
	"throttled/resp/internal/wire"
	"throttled/service"
)

// Each case puts a client into an event loop by force, right behind an admin who has sent the same frame.
// Whatever keeps such a client out of an event loop, it must be answered there as it would be alone.
func TestARepeatedFrameTakesNothingFromAnotherClient(t *testing.T) {
	take := []string{"CL.TAKE", "k", "fixed-window", "9", "1h"}
	script := []string{"EVAL", "return redis.call('CL.THROTTLE',KEYS[1],8,1,60)[9]", "1", "k"}
	for name, test := range map[string]struct {
		before  string
		command []string
		want    string
	}{
		"before AUTH":           {"", take, "-NOAUTH"},
		"a script before AUTH":  {"", script, "-NOAUTH"},
		"after RESET":           {"AUTH admin secret\r\nRESET\r\n", take, "-NOAUTH"},
		"after a wrong AUTH":    {"AUTH admin wrong\r\n", take, "-NOAUTH"},
		"inside MULTI":          {"AUTH admin secret\r\nMULTI\r\n", take, "+QUEUED"},
		"with another protocol": {"HELLO 3 AUTH admin secret\r\n", script, "_\r\n"},
		"as another user":       {"AUTH password\r\n", take, "*6\r\n:0\r\n:9\r\n:7\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			socket, _ := loopback.Pair(t)
			e := engine.New(engine.Options{})
			defer e.Close()
			s := stoppedServer(t, e)
			s.service = service.New(service.Options{Runner: stopped{e}, Password: secret.New("password"), AdminPassword: secret.New("secret")})
			first, second := newPairedClient(t, socket, s, s), newPairedClient(t, socket, s, s)
			feedAll(first.looped, []byte("AUTH admin secret\r\n"))
			feedAll(second.looped, []byte(test.before))
			second.got.replies.Reset()

			var clients []*loopClient
			for _, p := range []*pairedClient{first, second} {
				p.far.TryWrite(wire.AppendList(nil, test.command))
				clients = append(clients, newLoopClient(p.looped, p.near))
			}
			shared := newSharedBatch(idleLoop(t, s))
			shared.gather(clients)
			if len(shared.batch.Calls) == 2 && shared.batch.UserOf(1) != second.looped.user {
				t.Errorf("a call of %q is made as %q", second.looped.user.Name(), shared.batch.UserOf(1).Name())
			}
			shared.finish()
			second.looped.received(0)
			if got := string(readQueued(second.far)) + second.got.replies.String(); !strings.HasPrefix(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
