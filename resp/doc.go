// Package resp serves the Redis protocol. It owns the connections, what each client has said
// about itself, and the table of commands. It only translates: it turns commands into calls, hands
// them to package service, and words the results. It decides no call, and holds no password.
//
// The path of a command is the same however it arrives:
//
//   - conn.go reads from one client, in that client's goroutine. eventloop.go and shared_batch.go
//     read from many clients that send little at a time. transaction.go reads what MULTI has queued.
//   - dispatch.go has the one loop that turns frames into the calls of a batch, for all three.
//   - respond.go runs a connection's batch, and writes the replies to one client's part of any batch.
//
// The packages under internal know nothing of connections. Package wire has the frames and the
// replies, socket the I/O, parse the parsers, template a short cut past them, script the wrappers
// that EVAL accepts, usage the hints for redis-cli, and budget the accounts of memory.
//
// A new command is a row in commands.go, which drives dispatch, arity, COMMAND and the hints. If the
// engine decides it, the row names an operation of package call, a parser in internal/parse and a reply
// in internal/wire. If the connection answers it, the row names a function in this package.
//
// A new option of CL.TAKE is a keyword in internal/parse/take.go, a field in package call,
// its meaning in package engine, and a word in the row's usage. A new option of a limit, such as
// BURST, is parsed by package limit, so no parser here changes.
package resp
