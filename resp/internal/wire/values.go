package wire

import (
	"strconv"

	"github.com/tidwall/redcon"
)

// PickElement replaces the reply at out[start:] with its nth element, counting from 1, or with nil if it has none.
func PickElement(out []byte, start, n int, resp3 bool) []byte {
	var picked []byte
	if _, reply := redcon.ReadNextRESP(out[start:]); reply.Type == redcon.Array {
		reply.ForEach(func(element redcon.RESP) bool {
			n--
			if n == 0 {
				picked = element.Raw
			}
			return n > 0
		})
	}
	if picked == nil {
		return AppendNull(out[:start], resp3)
	}
	return append(out[:start], picked...)
}

// AppendStrings writes each item as a bulk string, with no header before them.
func AppendStrings(out []byte, items ...string) []byte {
	for _, item := range items {
		out = redcon.AppendBulkString(out, item)
	}
	return out
}

// AppendList writes an array of bulk strings.
func AppendList(out []byte, items []string) []byte {
	return AppendStrings(redcon.AppendArray(out, len(items)), items...)
}

// redcon cannot write RESP3. The functions below write the RESP3 types that the server uses, or their RESP2 forms.

func appendHeader(out []byte, kind byte, n int) []byte {
	return append(strconv.AppendInt(append(out, kind), int64(n), 10), "\r\n"...)
}

// AppendMap writes the header of a map, which RESP2 has as a flat array.
func AppendMap(out []byte, pairs int, resp3 bool) []byte {
	if resp3 {
		return appendHeader(out, '%', pairs)
	}
	return redcon.AppendArray(out, 2*pairs)
}

// AppendFlags writes a set of simple strings.
func AppendFlags(out []byte, flags []string, resp3 bool) []byte {
	if resp3 {
		out = appendHeader(out, '~', len(flags))
	} else {
		out = redcon.AppendArray(out, len(flags))
	}
	for _, flag := range flags {
		out = redcon.AppendString(out, flag)
	}
	return out
}

// AppendNull writes nil.
func AppendNull(out []byte, resp3 bool) []byte {
	if resp3 {
		return append(out, "_\r\n"...)
	}
	return redcon.AppendNull(out)
}

// AppendText writes lines that are meant for a person.
func AppendText(out []byte, text string, resp3 bool) []byte {
	if !resp3 {
		return redcon.AppendBulkString(out, text)
	}
	out = append(appendHeader(out, '=', len("txt:")+len(text)), "txt:"...)
	return append(append(out, text...), "\r\n"...)
}
