package resp

import (
	"strconv"
	"time"

	"github.com/tidwall/redcon"

	"throttled/engine"
)

func replyOK(out []byte, _ *engine.Call, _ bool) []byte { return redcon.AppendOK(out) }

func replyNumber(out []byte, call *engine.Call, _ bool) []byte {
	return redcon.AppendInt(out, call.Number)
}

func appendTTL(out []byte, ttl int64, unit time.Duration) []byte {
	const noSuchKey = -2
	if ttl == 0 {
		return redcon.AppendInt(out, noSuchKey)
	}
	return redcon.AppendInt(out, engine.RoundUp(ttl, unit))
}

func replyTTL(out []byte, call *engine.Call, _ bool) []byte {
	return appendTTL(out, call.Number, time.Second)
}

func replyPTTL(out []byte, call *engine.Call, _ bool) []byte {
	return appendTTL(out, call.Number, time.Millisecond)
}

// replyType says what a redis-cell key is in Redis.
func replyType(out []byte, call *engine.Call, _ bool) []byte {
	if call.Number == 0 {
		return redcon.AppendString(out, "none")
	}
	return redcon.AppendString(out, "string")
}

func replyItem(out []byte, call *engine.Call, resp3 bool) []byte {
	if len(call.Items) == 0 {
		return appendNull(out, resp3)
	}
	return redcon.AppendBulkString(out, call.Items[0])
}

func replyItems(out []byte, call *engine.Call, _ bool) []byte { return appendList(out, call.Items) }

func replyFields(out []byte, call *engine.Call, resp3 bool) []byte {
	return appendStrings(appendMap(out, len(call.Items)/2, resp3), call.Items...)
}

func replyScan(out []byte, call *engine.Call, _ bool) []byte {
	out = redcon.AppendBulkString(redcon.AppendArray(out, 2), strconv.FormatInt(call.Number, 10))
	return appendList(out, call.Items)
}

// replyCounts gives each key and then its count.
func replyCounts(out []byte, call *engine.Call, _ bool) []byte {
	out = redcon.AppendArray(out, len(call.Items))
	for i := 0; i < len(call.Items); i += 2 {
		count, _ := strconv.ParseInt(call.Items[i+1], 10, 64)
		out = redcon.AppendInt(redcon.AppendBulkString(out, call.Items[i]), count)
	}
	return out
}

// pickElement replaces the reply at out[start:] with its nth element, from 1, or with nil.
func pickElement(out []byte, start, n int, resp3 bool) []byte {
	var picked []byte
	if _, reply := redcon.ReadNextRESP(out[start:]); reply.Type == redcon.Array {
		reply.ForEach(func(element redcon.RESP) bool {
			if n--; n == 0 {
				picked = element.Raw
			}
			return n > 0
		})
	}
	if picked == nil {
		return appendNull(out[:start], resp3)
	}
	return append(out[:start], picked...)
}

func appendStrings(out []byte, items ...string) []byte {
	for _, item := range items {
		out = redcon.AppendBulkString(out, item)
	}
	return out
}

func appendList(out []byte, items []string) []byte {
	return appendStrings(redcon.AppendArray(out, len(items)), items...)
}

// redcon has no RESP3. These are the types of it that the server uses, each with its RESP2 form.

func appendHeader(out []byte, kind byte, n int) []byte {
	return append(strconv.AppendInt(append(out, kind), int64(n), 10), "\r\n"...)
}

func appendMap(out []byte, pairs int, resp3 bool) []byte {
	if resp3 {
		return appendHeader(out, '%', pairs)
	}
	return redcon.AppendArray(out, 2*pairs)
}

// appendFlags writes a set of simple strings.
func appendFlags(out []byte, flags []string, resp3 bool) []byte {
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

func appendNull(out []byte, resp3 bool) []byte {
	if resp3 {
		return append(out, "_\r\n"...)
	}
	return redcon.AppendNull(out)
}

// appendText writes lines that are meant for a person.
func appendText(out []byte, text string, resp3 bool) []byte {
	if !resp3 {
		return redcon.AppendBulkString(out, text)
	}
	out = append(appendHeader(out, '=', len("txt:")+len(text)), "txt:"...)
	return append(append(out, text...), "\r\n"...)
}
