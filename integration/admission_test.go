package integration

import (
	"fmt"
	"strings"
	"testing"

	"throttled/integration/harness"
)

// stranger connects without authenticating.
func stranger(t *testing.T, s *harness.Server) *harness.Client {
	t.Helper()
	return (&harness.Server{Addr: s.Addr}).Client(t)
}

func withPassword(t *testing.T, args ...string) *harness.Server {
	t.Helper()
	return harness.Start(t, harness.Config{InMemory: true, Password: "password", Args: append(args, "--password", "password")})
}

func TestStrangersGiveUpTheirPlacesOldestFirst(t *testing.T) {
	t.Parallel()
	s := withPassword(t, "--max-clients", "4")
	member := s.Client(t)
	waitForInfo(t, member, "connected_clients", 1)
	var strangers []*harness.Client
	for range 3 {
		c := stranger(t, s)
		c.Expect("PING", "NOAUTH ...")
		strangers = append(strangers, c)
	}
	var last *harness.Client
	for _, oldest := range strangers {
		last = s.Client(t)
		oldest.Next("ERR max number of clients reached, and this connection had not authenticated")
		wantClosed(t, oldest)
	}
	stranger(t, s).Next("ERR max number of clients reached: the limit is 4 ...")

	// RESET makes a stranger again.
	last.Expect("RESET", "RESET")
	last.Expect("PING", "NOAUTH ...")
	s.Client(t).Expect("PING", "PONG")
	last.Next("ERR max number of clients ...")
	member.Expect("PING", "PONG")
}

func TestAStrangerGetsFewReplies(t *testing.T) {
	t.Parallel()
	c := stranger(t, withPassword(t))
	send(t, c, strings.Repeat("PING\r\n", 200))
	for range 100 {
		c.Next("NOAUTH Authentication required.")
	}
	c.Next("NOAUTH Authentication required within the first 100 commands.")
	wantClosed(t, c)
}

func TestStrangersShareLittleMemory(t *testing.T) {
	t.Parallel()
	s := withPassword(t)
	member := s.Client(t)
	const crowd, mostHeld = 200, (8 << 20) / 60_000
	for range crowd {
		_, _ = stranger(t, s).Write([]byte("*2\r\n$4\r\nAUTH\r\n$61000\r\n" + strings.Repeat("x", 60_000))) // it may be cut off
	}
	harness.Eventually(t, func() error {
		info, err := member.Info()
		harness.Check(t, err)
		if info["errorstat_TRYAGAIN"] == "" || member.InfoInt("connected_clients") > mostHeld+1 {
			return fmt.Errorf("%s clients are held, and %q were refused", info["connected_clients"], info["errorstat_TRYAGAIN"])
		}
		return nil
	})

	// An ordinary client needs none of that memory, even with a pipeline right behind its AUTH.
	c := stranger(t, s)
	send(t, c, "AUTH password\r\n"+strings.Repeat("PING\r\n", 5000))
	c.Next("OK")
	for range 5000 {
		c.Next("PONG")
	}
}

func TestClientKill(t *testing.T) {
	t.Parallel()
	s := withPassword(t, "--admin-password", "admin-password")
	operator := s.Client(t)
	operator.Expect("CLIENT KILL TYPE normal", "NOPERM ...")
	operator.Expect("AUTH admin admin-password", "OK")
	waitForInfo(t, operator, "connected_clients", 1)
	for _, form := range []struct{ command, want string }{
		{"CLIENT KILL {addr}", "OK"},
		{"CLIENT KILL ID {id}", "1"},
		{"client kill addr {addr}", "1"},
		{"CLIENT KILL LADDR " + s.Addr, "1"},
		{"CLIENT KILL USER default", "1"},
		{"CLIENT KILL TYPE normal SKIPME yes", "1"},
		{"CLIENT KILL ID {id} ADDR {addr} SKIPME no", "1"},
	} {
		victim := s.Client(t)
		fill := strings.NewReplacer("{addr}", victim.Net.LocalAddr().String(), "{id}", victim.Call("CLIENT", "ID").String())
		for _, others := range []string{"ID 9999", "ID {id} USER admin", "TYPE pubsub", "MAXAGE 3600", "LADDR 127.0.0.1:1"} {
			operator.Expect(fill.Replace("CLIENT KILL "+others), "0")
		}
		victim.Expect("PING", "PONG")
		operator.Expect(fill.Replace(form.command), form.want)
		if list := operator.Call("CLIENT", "LIST").Text; strings.Count(list, "\n") != 1 {
			t.Errorf("after %s the clients are:\n%s", form.command, list)
		}
		wantClosed(t, victim)
	}
	operator.Expect("CLIENT KILL 127.0.0.1:1", "ERR No such client")
	for _, bad := range []string{"ID 0", "ID x", "ID 1 USER", "USER nobody", "TYPE other", "SKIPME maybe", "MAXAGE -1", "NAME x"} {
		operator.Expect("CLIENT KILL "+bad, "ERR ...")
	}
	harness.Check(t, s.WaitLog(`command="CLIENT KILL" user=admin`))

	waiter := s.Client(t)
	waiter.Expect("CL.TAKE job concurrency 1 1h LEASE a", "0 ...")
	send(t, waiter, "CL.TAKE job concurrency 1 1h LEASE b WAIT 1h\r\nCL.THROTTLE behind 1 1 60\r\n")
	waitForInfo(t, operator, "blocked_clients", 1)
	waitForReply(t, operator, "CLIENT KILL MAXAGE 1", "1")
	waitForInfo(t, operator, "blocked_clients", 0)
	waitForInfo(t, operator, "connected_clients", 1)
	operator.Expect("EXISTS behind", "0")

	operator.Expect("CLIENT KILL USER admin SKIPME no", "1")
	wantClosed(t, operator)
}
