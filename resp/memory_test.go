package resp

import (
	"bytes"
	"runtime"
	"slices"
	"strings"
	"testing"

	"throttled/engine"
	"throttled/engine/call"
	"throttled/resp/internal/budget"
	"throttled/resp/internal/loopback"
	"throttled/resp/internal/wire"
)

// clientOf returns a connection to a server whose admin has a password, and what is sent to it.
func clientOf(t *testing.T) (*conn, *bytes.Buffer) {
	socket, _ := loopback.Pair(t)
	e := engine.New(engine.Options{})
	t.Cleanup(e.Close)
	client := &recorder{}
	c := newConn(stoppedServer(t, e), socket)
	c.stream = client
	return c, &client.replies
}

func manyNames(command string, count int) []byte {
	return wire.AppendList(nil, append([]string{command}, slices.Repeat([]string{"k"}, count)...))
}

func inTransaction(input []byte) []byte {
	return slices.Concat([]byte("MULTI\r\n"), input, []byte("EXEC\r\n"))
}

func TestManyNamesTakeMemoryInProportionAndFromTheBudget(t *testing.T) {
	const names, mostEach = 200_000, 300
	script := "return redis.call('EXISTS'" + strings.Repeat(",1", 1000) + ")"
	for name, input := range map[string][]byte{
		"EXISTS":             manyNames("EXISTS", names),
		"DEL":                manyNames("DEL", names),
		"one in a MULTI":     inTransaction(manyNames("EXISTS", names)),
		"many in a MULTI":    inTransaction(bytes.Repeat(manyNames("EXISTS", 100), names/100)),
		"scripts in a MULTI": inTransaction(bytes.Repeat(wire.AppendList(nil, []string{"EVAL", script, "0"}), names/1000)),
	} {
		t.Run(name, func(t *testing.T) {
			c, replies := clientOf(t)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			feedAll(c, input)
			runtime.ReadMemStats(&after)
			if each := (after.TotalAlloc - before.TotalAlloc) / names; each > mostEach || !strings.HasSuffix(replies.String(), ":0\r\n") {
				t.Errorf("%d bytes were allocated for each name, and the replies are %.100q", each, replies)
			}
			c.room()
			if free := c.server.inputs.Free(); free != inputBudget {
				t.Errorf("%d bytes of the budget were not given back", inputBudget-free)
			}

			others := c.server.inputs.NewReservation()
			others.Resize(inputBudget + budget.FreeShare - names*call.ClauseSize*3/4)
			feedAll(c, input)
			if !strings.Contains(replies.String(), wire.ErrOverloaded.Text) {
				t.Error("the names were taken with too little left in the budget")
			}
		})
	}
}

func TestOnlyTheAdminsRuleLoadMayPassTheBoundOnACommand(t *testing.T) {
	const admin = "AUTH admin secret\r\n"
	text := "a BLOCK\n" + strings.Repeat("#"+strings.Repeat(" ", 1022)+"\n", wire.MaxCommand/1024+100)
	load := wire.AppendList(nil, []string{"cl.rule", "load", text})
	tooBig := "-ERR Protocol error: the command is too big: the limit is 16 MiB, 64 KiB before AUTH, and 64 MiB for the admin's CL.RULE LOAD\r\n"
	for name, test := range map[string]struct {
		before string
		input  []byte
		want   string
	}{
		"the admin":       {admin, append(slices.Clip(load), "CL.RULE LIST\r\n"...), "+OK\r\n*1\r\n$7\r\na BLOCK\r\n"},
		"another user":    {"", load, tooBig},
		"inside MULTI":    {admin + "MULTI\r\n", load, tooBig},
		"another command": {admin, wire.AppendList(nil, []string{"CL.RULE", "LIST", text}), tooBig},
		"past its bound":  {admin, []byte("*3\r\n$7\r\nCL.RULE\r\n$4\r\nLOAD\r\n$68000000\r\n"), tooBig},
	} {
		c, replies := clientOf(t)
		feedAll(c, []byte(test.before))
		replies.Reset()
		feedAll(c, test.input)
		if got := replies.String(); got != test.want {
			t.Errorf("%s gets %q, want %q", name, got, test.want)
		}
	}
}
