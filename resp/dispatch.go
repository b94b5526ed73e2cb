package resp

import (
	"strings"

	"throttled/engine/call"
	"throttled/engine/syntax"
)

// command describes one command, once, for dispatch, arity, COMMAND and redis-cli's hints.
type command struct {
	// name is in upper case; a subcommand's follows its parent's after a space.
	name string
	// arity counts the name too. A negative one is a minimum.
	arity int
	flags commandFlag
	keys  keyRange
	// usage is the arguments as a manual writes them.
	usage, summary string

	// A command has subcommands; or is answered by the connection, in run; or
	// becomes a call with that op, which parse fills in and reply answers.
	subcommands []command
	run         func(c *conn, args [][]byte) *call.Error
	op          call.Op
	parse       func(c *conn, request *call.Call, args [][]byte) *call.Error
	reply       func(out []byte, request *call.Call, resp3 bool) []byte
}

type commandFlag uint8

const (
	beforeAuth commandFlag = 1 << iota
	adminOnly
	notInMulti
	// neverQueued marks the commands that act on a transaction instead of joining it.
	neverQueued
	// afterBatch marks a command that must see what the calls before it did.
	afterBatch
	movableKeys
	// quick marks a command that a lane may serve: its work and its reply are small.
	quick
)

// keyRange is the positions of a command's first and last key; -1 is the last argument.
type keyRange struct{ first, last int }

var (
	oneKey  = keyRange{1, 1}
	allKeys = keyRange{1, -1}
)

var commandsByName = map[string]*command{}

func (cmd *command) lowerName() string {
	return strings.ReplaceAll(strings.ToLower(cmd.name), " ", "|")
}

func commandNamed(word []byte) *command {
	var upper [16]byte
	if len(word) > len(upper) {
		return nil
	}
	for i, c := range word {
		upper[i] = syntax.Upper(c)
	}
	return commandsByName[string(upper[:len(word)])]
}

func (cmd *command) subcommandNamed(word []byte) *command {
	for i := range cmd.subcommands {
		if sub := &cmd.subcommands[i]; syntax.Is(word, sub.name[len(cmd.name)+1:]) {
			return sub
		}
	}
	return nil
}

// resolve finds the command that args call, and checks that this client may call it so.
func (c *conn) resolve(args [][]byte) (*command, *call.Error) {
	cmd := c.previous
	if cmd == nil || string(args[0]) != cmd.name {
		if cmd = commandNamed(args[0]); cmd == nil {
			return nil, call.Invalidf("unknown command %s", syntax.Show(args[0]))
		}
		c.previous = cmd
	}
	if c.user == nobody && cmd.flags&beforeAuth == 0 {
		return nil, errNoAuth
	}
	if parent := cmd; parent.subcommands != nil && len(args) > 1 {
		if cmd = parent.subcommandNamed(args[1]); cmd == nil && parent.name == "CLUSTER" && !c.server.options.Announce {
			return nil, errNoCluster
		} else if cmd == nil {
			return nil, call.Invalidf("unknown subcommand %s: %s takes %s", syntax.Show(args[1]), parent.name, parent.subcommandNames())
		}
	}
	if cmd.arity > 0 && len(args) != cmd.arity || len(args) < -cmd.arity {
		return nil, cmd.arityError()
	}
	if cmd.flags&adminOnly != 0 && !c.isAdmin() {
		return nil, &call.Error{Code: "NOPERM", Text: "User default has no permissions to run the '" + cmd.lowerName() + "' command: AUTH as admin"}
	}
	if c.tx.open && cmd.flags&notInMulti != 0 {
		return nil, call.Invalidf("%s is not allowed inside MULTI", cmd.name)
	}
	return cmd, nil
}

// isAdmin reports whether the client may run the admin's commands, as every user may if there is no admin password.
func (c *conn) isAdmin() bool {
	return c.user == admin || c.user != nobody && c.server.options.AdminPassword == nil
}

func (cmd *command) subcommandNames() string {
	names := make([]string, len(cmd.subcommands))
	for i, sub := range cmd.subcommands {
		names[i] = sub.name[len(cmd.name)+1:]
	}
	return strings.Join(names, "|")
}

func (cmd *command) arityError() *call.Error {
	usage := cmd.usage
	if cmd.subcommands != nil {
		usage = cmd.subcommandNames()
	}
	return call.Invalidf("wrong number of arguments for '%s' command: use %s", cmd.lowerName(), strings.TrimSpace(cmd.name+" "+usage))
}

// dispatch acts on a command, which came as frame. more says that others are behind it.
func (c *conn) dispatch(args [][]byte, frame []byte, more bool) {
	cmd, err := c.resolve(args)
	switch {
	case err == nil && c.tx.open && cmd.flags&neverQueued == 0:
		err = c.enqueue(cmd, args, frame)
	case err == nil:
		err = c.executeFrame(cmd, args, frame, more)
	case syntax.Is(args[0], "POST") || syntax.Is(args[0], "HOST:"):
		// A web page can make a browser send a request here, with commands in its body.
		c.server.options.Logger.Warn("closed a connection that spoke HTTP", "client", c.socket.RemoteAddr())
		c.done = true
		return
	default:
		c.tx.broken = c.tx.open
	}
	if err != nil {
		c.fail(err)
	}
}

// errNotQuick never reaches a client: the lane gives the connection back.
var errNotQuick = call.Invalidf("the command is not for a lane")

func (c *conn) execute(cmd *command, args [][]byte) *call.Error {
	if cmd.flags&quick == 0 && c.breakStreak() {
		return errNotQuick
	}
	// A heavy call runs alone, so that those before it neither wait for it nor share its fate.
	heavy := cmd.op.Has(call.Heavy)
	if (heavy || cmd.flags&afterBatch != 0) && !c.tx.open {
		c.flush()
	}
	if cmd.run != nil {
		return cmd.run(c, args)
	}
	request := c.batch.Add(cmd.op)
	var err *call.Error
	if cmd.parse != nil {
		err = cmd.parse(c, request, args)
	}
	if err == nil {
		err = request.Check()
	}
	if err != nil {
		c.batch.Drop()
		return err
	}
	c.pending = append(c.pending, pendingReply{command: cmd, offset: len(c.local), resp3: c.resp3, user: c.user})
	c.heavy, c.waits = c.heavy || heavy, c.waits || request.Mode == call.Wait
	// In relaxed mode a call with ID waits for a commit, which the rest of a lane need not.
	if (c.waits || request.ID != nil) && c.breakStreak() {
		return errNotQuick
	}
	return nil
}

// breakStreak is for a command that no lane serves. It reports whether the connection is in one.
func (c *conn) breakStreak() bool {
	c.streak = 0
	return c.shared
}
