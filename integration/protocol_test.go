package integration

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"throttled/integration/harness"
)

func TestHello(t *testing.T) {
	t.Parallel()
	c := harness.InMemory(t).Client(t)
	id := c.Call("CLIENT", "ID").Int
	for _, step := range []struct {
		proto int64
		kind  harness.Kind
	}{{3, harness.Map}, {2, harness.Array}} {
		hello := c.Call("HELLO", strconv.FormatInt(step.proto, 10))
		field := func(name string) harness.Reply { value, _ := hello.Field(name); return value }
		if hello.Kind != step.kind || field("proto").Int != step.proto || field("id").Int != id ||
			field("server").Text == "" || !strings.HasPrefix(field("version").Text, "7.") ||
			field("mode").Text != "standalone" || field("role").Text != "master" || field("modules").Kind != harness.Array {
			t.Errorf("HELLO %d: %c %v", step.proto, hello.Kind, hello)
		}
		if config := c.Call("CONFIG", "GET", "*"); config.Kind != step.kind {
			t.Errorf("after HELLO %d, CONFIG GET is a %c", step.proto, config.Kind)
		}
		if take := c.Call("CL.TAKE", "k", "token-bucket", "5", "1h"); take.Kind != harness.Array || len(take.Ints()) != 6 {
			t.Errorf("after HELLO %d, CL.TAKE gives %v", step.proto, take)
		}
	}
}

func TestInlineCommands(t *testing.T) {
	t.Parallel()
	c := harness.InMemory(t).Client(t)
	send(t, c, "\r\n\nPING\n  \r\necho \"a\\x41 b\"\r\n*1\r\n$4\r\nPING\r\nCL.THROTTLE  k 4 1 3600\r\nQUIT\r\n")
	for _, want := range []string{"PONG", "aA b", "PONG", "0 5 4 -1 3600", "OK"} {
		c.Next(want)
	}
	wantClosed(t, c)
}

func TestKeysAndEchoAreBinaryExact(t *testing.T) {
	t.Parallel()
	inBothModes(t, harness.Config{}, func(t *testing.T, s *harness.Server) {
		c := s.Client(t)
		var everyByte []byte
		for b := range 256 {
			everyByte = append(everyByte, byte(b))
		}
		for _, key := range []string{"", "\r\n+OK\r\n", string(everyByte), strings.Repeat("k", 16<<10)} {
			wantResult(t, key)(c.Call("ECHO", key).Text, nil)
			c.ExpectArgs([]string{"CL.THROTTLE", key, "0", "1", "3600"}, "0 ...")
			c.ExpectArgs([]string{"CL.THROTTLE", key, "0", "1", "3600"}, "1 ...")
			if keys := c.Call("KEYS", "*").Strings(); !slices.Equal(keys, []string{key}) {
				t.Errorf("KEYS gives %.300q, want %.300q", keys, key)
			}
			c.ExpectArgs([]string{"DEL", key}, "1")
		}
	})
}

func TestInfo(t *testing.T) {
	t.Parallel()
	inBothModes(t, harness.Config{}, func(t *testing.T, s *harness.Server) {
		c := s.Client(t)
		c.Expect("CL.THROTTLE k 0 1 3600", "0 ...")
		wantText(t, c.Call("INFO").Text, "redis_version:7.", "redis_mode:standalone\r\n", "run_id:", "loading:0\r\n",
			"role:master\r\n", "cluster_enabled:0\r\n", "used_memory:", "blocked_clients:0\r\n", "db0:keys=1,")
		if section := c.Call("INFO", "KEYSPACE").Text; !strings.Contains(section, "db0:") || strings.Contains(section, "run_id") {
			t.Errorf("INFO KEYSPACE: %q", section)
		}

		waitForInfo(t, c, "connected_clients", 1)
		commands, connections := c.InfoInt("total_commands_processed"), c.InfoInt("total_connections_received")
		other := s.Client(t)
		other.Expect("CLIENT SETNAME the-other", "OK")
		for range 100 {
			other.Expect("PING", "PONG")
		}
		waitForInfo(t, c, "connected_clients", 2)
		waitForInfo(t, c, "total_connections_received", connections+1)
		if n := c.InfoInt("total_commands_processed") - commands; n < 100 {
			t.Errorf("100 commands were counted as %d", n)
		}
		line := []string{fmt.Sprintf("id=%v ", other.Call("CLIENT", "ID")), "addr=" + other.Net.LocalAddr().String(), "name=the-other"}
		wantText(t, other.Call("CLIENT", "INFO").Text, line...)
		wantText(t, c.Call("CLIENT", "LIST").Text, line...)
	})
}

func TestCommandTable(t *testing.T) {
	t.Parallel()
	c := harness.InMemory(t).Client(t)
	c.Expect("COMMAND INFO CL.THROTTLE", "cl.throttle -5 ...")
	table, docs := c.Call("COMMAND").Elems, c.Call("COMMAND", "DOCS")
	c.Expect("COMMAND COUNT", strconv.Itoa(len(table)))
	keyPositions := map[string]string{}
	for _, entry := range table {
		if len(entry.Elems) != 10 {
			t.Fatalf("an entry has %d elements, want 10: %v", len(entry.Elems), entry)
		}
		name, arity := entry.Elems[0].Text, entry.Elems[1].Int
		keyPositions[name] = strings.Join(entry.Strings()[3:6], " ")
		doc, _ := docs.Field(name)
		if summary, _ := doc.Field("summary"); summary.Kind != harness.Bulk || summary.Text == "" {
			t.Errorf("%s has no summary", name)
		}
		if arity > 1 || arity < -1 {
			c.Expect(name, "ERR wrong number of arguments ...")
		}
	}
	for name, want := range map[string]string{"cl.throttle": "1 1 1", "cl.take": "1 1 1", "del": "1 -1 1", "ping": "0 0 0"} {
		if keyPositions[name] != want {
			t.Errorf("%s has key positions %q, want %q", name, keyPositions[name], want)
		}
	}
}

// A web page can make a browser send a body of commands to a local port.
func TestBrowserRequestsRunNothing(t *testing.T) {
	t.Parallel()
	s := harness.InMemory(t)
	for _, head := range []string{"POST / HTTP/1.1\r\n", "PUT / HTTP/1.1\r\nHost: localhost\r\n"} {
		c := s.Client(t)
		send(t, c, head+"\r\nCL.THROTTLE k 0 1 3600\r\n")
		for {
			reply, err := c.Receive()
			if isTimeout(err) || err == nil && reply.Kind != harness.Error {
				t.Fatalf("after %q: %v, %v", head, reply, err)
			}
			if err != nil {
				break
			}
		}
	}
	s.Client(t).Expect("DBSIZE", "0")
}

// These may be refused when queued, or in EXEC's reply.
func TestRefusedInsideMulti(t *testing.T) {
	t.Parallel()
	c := harness.InMemory(t).Client(t)
	c.Expect("CL.THROTTLE kept 0 1 3600", "0 ...")
	for word, command := range map[string][]string{
		"WAIT":  strings.Fields("CL.TAKE k token-bucket 1 1h WAIT 1s"),
		"MULTI": {"FLUSHALL"},
		"ERR":   {"EVAL", "return redis.call('CL.TAKE', 'k', 'token-bucket', 1, '1h', 'WAIT', '1s')", "0"},
	} {
		replies, err := c.Pipeline([]string{"MULTI"}, command, []string{"EXEC"})
		harness.Check(t, err)
		wantText(t, fmt.Sprint(replies), "ERR ", word)
		c.Expect("KEYS *", "kept")
	}
	c.Expect("MULTI", "OK")
	c.Expect("CL.TAKE k token-bucket 1 1h RESERVE 1s", "QUEUED")
	c.Expect("EXEC", "0 1 0 0 3600000 0")
}
