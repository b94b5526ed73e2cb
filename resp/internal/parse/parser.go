// Package parse turns the arguments of a command into a call, or into another typed request. A
// parser sees the arguments and the batch that the call is in. It knows nothing of connections, users
// or replies, and it leaves the bounds of a call to [call.Call.Check].
//
// A new option of CL.TAKE, CL.PEEK or CL.ADJUST is a keyword in take.go. An option
// of a limit, such as BURST, belongs to package limit, which rules share.
package parse

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"throttled/engine/call"
	"throttled/engine/syntax"
)

// Func fills in request, which is the latest call of the parser's batch, from the words
// of a command, whose name comes first. The caller has checked the command's arity.
type Func func(p *Parser, request *call.Call, args [][]byte) *call.Error

// Parser adds calls to one batch. It has the working memory that keeps parsing from allocating.
type Parser struct {
	Batch *call.Batch
	// InTransaction says that the commands are those of a MULTI, in which no call may wait.
	InTransaction bool

	limitWords  [maxLimitWords][]byte
	digestInput []byte
}

// maxLimitWords is more words than any valid limit has.
const maxLimitWords = 16

// ErrArity says that a command has too many arguments. The caller, who knows the command's usage, words the reply.
var ErrArity = call.Invalidf("wrong number of arguments")

// Digest stands for the arguments of a call with an ID, not counting the command's
// name. It is stored with the ID, so it must be the same in every release.
func (p *Parser) Digest(args [][]byte) [16]byte {
	input := p.digestInput[:0]
	for _, arg := range args {
		input = append(binary.AppendUvarint(input, uint64(len(arg))), arg...)
	}
	p.digestInput = input
	return xxh3.Hash128(input).Bytes()
}

// SyntaxError returns the error for a word that is out of place.
func SyntaxError(word []byte, expected string) *call.Error {
	return call.Invalidf("syntax error at %s: expected %s", syntax.Show(word), expected)
}

// Label reads a word that CLIENT LIST will show. An error calls it what.
func Label(what string, word []byte) (string, *call.Error) {
	if len(word) > call.MaxName || bytes.ContainsFunc(word, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", call.Invalidf("%s cannot contain spaces, newlines or special characters, and is at most %d bytes", what, call.MaxName)
	}
	return string(word), nil
}
