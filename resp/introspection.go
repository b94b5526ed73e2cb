package resp

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/redcon"

	"throttled/engine/call"
)

// This file answers COMMAND from the command table.

// commandsNamed returns the commands that args name, with nil for an unknown one; or all if there is no name.
func commandsNamed(args [][]byte) (named []*command, err *call.Error) {
	if len(args) <= 2 {
		for i := range commands {
			named = append(named, &commands[i])
		}
		return named, nil
	}
	if len(args) > 2+4*len(commands) {
		return nil, call.Invalidf("at most %d commands can be described at once", 4*len(commands))
	}
	for _, name := range args[2:] {
		parent, sub, isSub := bytes.Cut(name, []byte("|"))
		cmd := commandNamed(parent)
		if cmd != nil && isSub {
			cmd = cmd.subcommandNamed(sub)
		}
		named = append(named, cmd)
	}
	return named, nil
}

func commandCount(c *conn, _ [][]byte) *call.Error {
	c.local = redcon.AppendInt(c.local, int64(len(commands)))
	return nil
}

func commandList(c *conn, _ [][]byte) *call.Error {
	c.local = redcon.AppendArray(c.local, len(commands))
	for i := range commands {
		c.local = redcon.AppendBulkString(c.local, commands[i].lowerName())
	}
	return nil
}

func commandInfo(c *conn, args [][]byte) *call.Error {
	named, err := commandsNamed(args)
	if err != nil {
		return err
	}
	c.local = redcon.AppendArray(c.local, len(named))
	for _, cmd := range named {
		c.local = cmd.appendInfo(c.local, c.resp3)
	}
	return nil
}

func (cmd *command) appendInfo(out []byte, resp3 bool) []byte {
	if cmd == nil {
		return appendNull(out, resp3)
	}
	out = redcon.AppendBulkString(redcon.AppendArray(out, 10), cmd.lowerName())
	out = appendFlags(redcon.AppendInt(out, int64(cmd.arity)), cmd.flagNames(), resp3)
	for _, n := range []int{cmd.keys.first, cmd.keys.last, min(cmd.keys.first, 1)} {
		out = redcon.AppendInt(out, int64(n))
	}
	for range []string{"ACL categories", "tips", "key specifications"} {
		out = appendFlags(out, nil, resp3)
	}
	out = redcon.AppendArray(out, len(cmd.subcommands))
	for i := range cmd.subcommands {
		out = cmd.subcommands[i].appendInfo(out, resp3)
	}
	return out
}

func (cmd *command) flagNames() (names []string) {
	for _, flag := range []struct {
		name string
		set  bool
	}{
		{"write", cmd.reply != nil && cmd.op.Has(call.Writes)},
		{"readonly", cmd.reply != nil && !cmd.op.Has(call.Writes)},
		{"admin", cmd.flags&adminOnly != 0},
		{"noscript", cmd.reply == nil},
		{"no_auth", cmd.flags&beforeAuth != 0},
		{"no_multi", cmd.flags&notInMulti != 0},
		{"movablekeys", cmd.flags&movableKeys != 0},
	} {
		if flag.set {
			names = append(names, flag.name)
		}
	}
	return names
}

// commandGetKeys parses the command, since only that finds the keys after an AND.
func commandGetKeys(c *conn, args [][]byte) *call.Error {
	args = args[2:]
	cmd, err := c.resolve(args)
	if err != nil {
		return err
	}
	var keys [][]byte
	if cmd.parse != nil {
		request := c.batch.Add(cmd.op)
		err = cmp.Or(cmd.parse(c, request, args), request.Check())
		for _, clause := range request.Clauses {
			keys = append(keys, clause.Key)
		}
		c.batch.Drop()
	} else if cmd.flags&movableKeys != 0 {
		keys, _, err = scriptArguments(args)
	}
	if err != nil {
		return err
	}
	if len(keys) == 0 {
		return call.Invalidf("The command has no key arguments")
	}
	c.local = redcon.AppendArray(c.local, len(keys))
	for _, key := range keys {
		c.local = redcon.AppendBulk(c.local, key)
	}
	return nil
}

func commandDocs(c *conn, args [][]byte) *call.Error {
	named, err := commandsNamed(args)
	if err != nil {
		return err
	}
	named = slices.DeleteFunc(named, func(cmd *command) bool { return cmd == nil })
	c.local = appendMap(c.local, len(named), c.resp3)
	for _, cmd := range named {
		c.local = cmd.appendDocs(c.local, c.resp3)
	}
	return nil
}

func (cmd *command) appendDocs(out []byte, resp3 bool) []byte {
	group := "server"
	if strings.HasPrefix(cmd.name, "CL.") {
		group = "module"
	} else if cmd.reply != nil {
		group = "generic"
	}
	out = redcon.AppendBulkString(out, cmd.lowerName())
	out = appendMap(out, 3+min(1, len(cmd.usage)+len(cmd.subcommands)), resp3)
	out = appendStrings(out, "summary", cmd.summary, "since", "1.0.0", "group", group)
	if cmd.usage != "" {
		return appendArguments(out, parseUsage(cmd.usage), resp3)
	}
	if cmd.subcommands != nil {
		out = appendMap(appendStrings(out, "subcommands"), len(cmd.subcommands), resp3)
		for i := range cmd.subcommands {
			out = cmd.subcommands[i].appendDocs(out, resp3)
		}
	}
	return out
}
