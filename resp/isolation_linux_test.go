package resp

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"throttled/engine"
	"throttled/internal/secret"
)

// Each case puts a client into a lane by force, right behind an admin who has sent the same frame.
// Whatever keeps such a client out of a lane, it must be answered there as it would be alone.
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
			socket, _ := tcpPair(t)
			e := engine.New(engine.Options{})
			defer e.Close()
			s := stoppedServer(t, e)
			s.options.Password = secret.New("password")
			first, second := newPairedClient(t, socket, s, s), newPairedClient(t, socket, s, s)
			feedAll(first.laned, []byte("AUTH admin secret\r\n"))
			feedAll(second.laned, []byte(test.before))
			second.got.replies.Reset()

			var seats []*seat
			for _, p := range []*pairedClient{first, second} {
				transfer(unix.SYS_SENDTO, uintptr(p.far), appendList(nil, test.command))
				seats = append(seats, &seat{conn: p.laned, fd: p.near, returned: make(chan struct{})})
			}
			r := newRound(s, &lane{epoll: -1, patience: time.Hour})
			r.gather(seats)
			if len(r.pending) == 2 && r.pending[1].user != second.laned.user {
				t.Errorf("a call of %q is made as %q", second.laned.user, r.pending[1].user)
			}
			r.finish()
			second.laned.received(0)
			if got := string(readQueued(second.far)) + second.got.replies.String(); !strings.HasPrefix(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
