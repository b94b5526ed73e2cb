package harness

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// A Kind is the type of a reply, named by its first byte on the wire.
type Kind byte

const (
	Simple   Kind = '+'
	Error    Kind = '-'
	Integer  Kind = ':'
	Bulk     Kind = '$'
	Array    Kind = '*'
	Null     Kind = '_' // also RESP2's null string and null array
	Map      Kind = '%'
	Set      Kind = '~'
	Push     Kind = '>'
	Double   Kind = ','
	Boolean  Kind = '#'
	Verbatim Kind = '='
)

// A Reply is one RESP2 or RESP3 value.
type Reply struct {
	Kind  Kind
	Text  string  // of any kind that is not Integer, Null or an aggregate
	Int   int64   // of an Integer
	Elems []Reply // of an aggregate; a Map's keys and values alternate
}

// String puts the reply on one line: aggregates flattened with spaces between
// their elements, a null as (nil) and an empty aggregate as (empty).
func (r Reply) String() string {
	switch r.Kind {
	case Integer:
		return strconv.FormatInt(r.Int, 10)
	case Null:
		return "(nil)"
	case Array, Map, Set, Push:
		if len(r.Elems) == 0 {
			return "(empty)"
		}
		return strings.Join(r.Strings(), " ")
	}
	return r.Text
}

// Strings returns each element as String gives it.
func (r Reply) Strings() []string {
	out := make([]string, len(r.Elems))
	for i, e := range r.Elems {
		out[i] = e.String()
	}
	return out
}

// Ints returns the elements of an array of integers, or nil for any other reply.
func (r Reply) Ints() []int64 {
	var out []int64
	for _, e := range r.Elems {
		if e.Kind != Integer {
			return nil
		}
		out = append(out, e.Int)
	}
	return out
}

// Field looks a name up in a Map, or in the flat array that RESP2 has for one.
func (r Reply) Field(name string) (Reply, bool) {
	for i := 0; i+1 < len(r.Elems); i += 2 {
		if r.Elems[i].Text == name {
			return r.Elems[i+1], true
		}
	}
	return Reply{}, false
}

// Err returns an error reply as an error, and nil for any other.
func (r Reply) Err() error {
	if r.Kind != Error {
		return nil
	}
	return errors.New(r.Text)
}

// IsError reports whether this is an error whose first word is prefix.
func (r Reply) IsError(prefix string) bool {
	word, _, _ := strings.Cut(r.Text, " ")
	return r.Kind == Error && word == prefix
}

// Matches compares String with a pattern word by word. A * matches any one
// word or element, and a final ... matches whatever is left.
func (r Reply) Matches(pattern string) bool {
	return match(r.appendWords(nil), strings.Fields(pattern))
}

type word struct {
	text string
	span int // how many words make up the element that starts here, or 1
}

func (r Reply) appendWords(words []word) []word {
	for _, e := range r.Elems {
		words = e.appendWords(words)
	}
	if len(r.Elems) == 0 {
		start := len(words)
		for text := range strings.FieldsSeq(r.String()) {
			words = append(words, word{text, 1})
			words[start].span = len(words) - start
		}
	}
	return words
}

func match(got []word, want []string) bool {
	switch {
	case len(want) == 1 && want[0] == "...":
		return true
	case len(got) == 0 || len(want) == 0:
		return len(got) == len(want)
	case want[0] == "*" && got[0].span > 1 && match(got[got[0].span:], want[1:]):
		return true
	}
	return (want[0] == "*" || want[0] == got[0].text) && match(got[1:], want[1:])
}

// readReply is strict, so that a server's malformed reply fails a test.
func readReply(in *bufio.Reader) (Reply, error) {
	line, err := in.ReadString('\n')
	if err != nil {
		return Reply{}, err
	}
	body, ok := strings.CutSuffix(line[1:], "\r\n")
	if !ok || strings.Contains(body, "\r") {
		return Reply{}, fmt.Errorf("malformed reply line %q", line)
	}
	r := Reply{Kind: Kind(line[0])}
	switch r.Kind {
	case Simple, Error, Double, Boolean, Null:
		r.Text = body
		return r, nil
	case Integer:
		r.Int, err = strconv.ParseInt(body, 10, 64)
		return r, err
	case Bulk, Verbatim, Array, Map, Set, Push:
		if body == "-1" && (r.Kind == Bulk || r.Kind == Array) {
			return Reply{Kind: Null}, nil
		}
		n, err := strconv.ParseUint(body, 10, 30)
		if err != nil {
			return Reply{}, fmt.Errorf("malformed length in %q", line)
		}
		if r.Kind == Bulk || r.Kind == Verbatim {
			r.Text, err = readText(in, int64(n))
			if r.Kind == Verbatim {
				r.Text = strings.TrimPrefix(r.Text, "txt:")
			}
			return r, err
		}
		if r.Kind == Map {
			n *= 2
		}
		r.Elems = make([]Reply, 0, min(n, 16))
		for range n {
			e, err := readReply(in)
			if err != nil {
				return Reply{}, err
			}
			r.Elems = append(r.Elems, e)
		}
		return r, nil
	}
	return Reply{}, fmt.Errorf("unknown reply type in %q", line)
}

func readText(in *bufio.Reader, n int64) (string, error) {
	var b strings.Builder
	if _, err := io.CopyN(&b, in, n+2); err != nil {
		return "", err
	}
	text, ok := strings.CutSuffix(b.String(), "\r\n")
	if !ok {
		return "", errors.New("a string does not end in CRLF")
	}
	return text, nil
}
