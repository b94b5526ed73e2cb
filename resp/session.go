package resp

import (
	"bytes"
	"strconv"

	"github.com/tidwall/redcon"

	"throttled/engine/call"
	"throttled/engine/syntax"
)

// redisVersion is what clients are told, so that they use no older workaround.
const redisVersion = "7.2.0"

// user is who a connection has proved to be.
type user uint8

const (
	nobody user = iota
	defaultUser
	admin
)

func (u user) String() string { return [...]string{"", "default", "admin"}[u] }

var (
	errNoAuth    = &call.Error{Code: "NOAUTH", Text: "Authentication required."}
	errWrongPass = &call.Error{Code: "WRONGPASS", Text: "invalid username-password pair or user is disabled."}
	errNoProto   = &call.Error{Code: "NOPROTO", Text: "unsupported protocol version: use 2 or 3"}
)

func (s *Server) firstUser() user {
	if s.options.Password != nil {
		return nobody
	}
	return defaultUser
}

func (s *Server) authenticate(name, password []byte) (user, *call.Error) {
	switch o := &s.options; {
	case string(name) == admin.String() && o.AdminPassword.Matches(password):
		return admin, nil
	case string(name) == defaultUser.String() && (o.Password == nil || o.Password.Matches(password)):
		return defaultUser, nil
	default:
		return nobody, errWrongPass
	}
}

func auth(c *conn, args [][]byte) *call.Error {
	name := []byte(defaultUser.String())
	switch {
	case len(args) > 3:
		return commandNamed(args[0]).arityError()
	case len(args) == 3:
		name = args[1]
	case c.server.options.Password == nil:
		// Some clients look for these words, and carry on.
		return call.Invalidf("AUTH <password> called without any password configured for the default user")
	}
	u, err := c.server.authenticate(name, args[len(args)-1])
	if err != nil {
		return err
	}
	c.update(func(s *session) { s.user = u })
	return acknowledge(c, nil)
}

func hello(c *conn, args [][]byte) (err *call.Error) {
	next := c.session
	if args = args[1:]; len(args) > 0 {
		if string(args[0]) != "2" && string(args[0]) != "3" {
			return errNoProto
		}
		next.resp3, args = string(args[0]) == "3", args[1:]
	}
	for len(args) > 0 && err == nil {
		switch {
		case len(args) >= 3 && syntax.Is(args[0], "AUTH"):
			next.user, err = c.server.authenticate(args[1], args[2])
			args = args[3:]
		case len(args) >= 2 && syntax.Is(args[0], "SETNAME"):
			next.name, err = parseLabel("a client name", args[1])
			args = args[2:]
		default: // the word is not shown: it may be a password out of place
			return call.Invalidf("syntax error: use HELLO protover [AUTH username password] [SETNAME name]")
		}
	}
	if err != nil {
		return err
	}
	if next.user == nobody {
		return errNoAuth
	}
	c.update(func(s *session) { *s = next })

	out := appendStrings(appendMap(c.local, 8, c.resp3), "server", "redis", "version", redisVersion, "proto")
	out = redcon.AppendInt(out, int64(c.protocol()))
	out = redcon.AppendInt(appendStrings(out, "id"), c.id)
	out = appendStrings(out, "mode", c.server.mode(), "role", "master", "throttled_version", c.server.options.Version, "modules")
	c.local = redcon.AppendArray(out, 0)
	return nil
}

func (s *session) protocol() int {
	if s.resp3 {
		return 3
	}
	return 2
}

// parseLabel reads a word that CLIENT LIST will show.
func parseLabel(what string, word []byte) (string, *call.Error) {
	if len(word) > call.MaxName || bytes.ContainsFunc(word, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", call.Invalidf("%s cannot contain spaces, newlines or special characters, and is at most %d bytes", what, call.MaxName)
	}
	return string(word), nil
}

func acknowledge(c *conn, _ [][]byte) *call.Error {
	c.local = redcon.AppendOK(c.local)
	return nil
}

func quit(c *conn, _ [][]byte) *call.Error {
	c.done = true
	return acknowledge(c, nil)
}

func reset(c *conn, _ [][]byte) *call.Error {
	c.tx.end()
	c.endBackup()
	c.update(func(s *session) { *s = session{user: c.server.firstUser()} })
	c.local = redcon.AppendString(c.local, "RESET")
	return nil
}

func ping(c *conn, args [][]byte) *call.Error {
	switch len(args) {
	case 1:
		c.local = redcon.AppendString(c.local, "PONG")
		return nil
	case 2:
		return echo(c, args)
	default:
		return commandNamed(args[0]).arityError()
	}
}

func echo(c *conn, args [][]byte) *call.Error {
	c.local = redcon.AppendBulk(c.local, args[1])
	return nil
}

func selectDatabase(c *conn, args [][]byte) *call.Error {
	if n, ok := syntax.Int(args[1]); !ok || n != 0 {
		return call.Invalidf("DB index %s is out of range: there is one database, 0, so use a key prefix instead", syntax.Show(args[1]))
	}
	return acknowledge(c, nil)
}

// audit logs a change to the rules, the keys or the members, and who asked for it.
func (c *conn) audit(cmd *command, by user, detail string, err *call.Error) {
	log := c.server.options.Logger.With("command", cmd.name, "user", by, "client", c.socket.RemoteAddr())
	if detail != "" {
		log = log.With("detail", detail)
	}
	if err != nil {
		log.Warn("admin command failed", "error", err)
	} else {
		log.Info("admin command")
	}
}

func auditDetail(request *call.Call) string {
	switch q := request.Query.(type) {
	case *call.LoadRules:
		return strconv.FormatInt(request.Count, 10) + " rules"
	case *call.DeleteRule:
		return syntax.Quote(q.Pattern[:min(len(q.Pattern), call.MaxKey)]) + " " + q.Layer.String()
	case *call.SetRule:
		return string(q.Line)
	default:
		return ""
	}
}
