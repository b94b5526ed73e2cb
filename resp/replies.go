package resp

import (
	"strconv"
	"time"

	"github.com/tidwall/redcon"

	"throttled/engine/call"
)

func replyOK(out []byte, _ *call.Call, _ bool) []byte { return redcon.AppendOK(out) }

func replyNumber(out []byte, request *call.Call, _ bool) []byte {
	return redcon.AppendInt(out, request.Count)
}

func appendTTL(out []byte, ttl int64, unit time.Duration) []byte {
	const noSuchKey = -2
	if ttl == 0 {
		return redcon.AppendInt(out, noSuchKey)
	}
	return redcon.AppendInt(out, call.RoundUp(ttl, unit))
}

func replyTTL(out []byte, request *call.Call, _ bool) []byte {
	return appendTTL(out, request.TTL, time.Second)
}

func replyPTTL(out []byte, request *call.Call, _ bool) []byte {
	return appendTTL(out, request.TTL, time.Millisecond)
}

// replyType says what a redis-cell key is in Redis.
func replyType(out []byte, request *call.Call, _ bool) []byte {
	if request.Count == 0 {
		return redcon.AppendString(out, "none")
	}
	return redcon.AppendString(out, "string")
}

func replyRule(out []byte, request *call.Call, resp3 bool) []byte {
	line := request.Query.(*call.GetRule).Result
	if line == "" {
		return appendNull(out, resp3)
	}
	return redcon.AppendBulkString(out, line)
}

// textsOf returns the texts in the result of a call that lists something.
func textsOf(request *call.Call) (texts []string) {
	switch q := request.Query.(type) {
	case *call.Keys:
		return q.Result
	case *call.ListRules:
		return q.Result
	case *call.Scan:
		return q.Result.Keys
	case *call.GetRule:
		return []string{q.Result}
	case *call.Inspect:
		for _, field := range q.Result {
			texts = append(texts, field.Label, field.Value)
		}
	case *call.Top:
		for _, key := range q.Result {
			texts = append(texts, key.Key)
		}
	}
	return texts
}

func replyItems(out []byte, request *call.Call, _ bool) []byte {
	return appendList(out, textsOf(request))
}

func replyFields(out []byte, request *call.Call, resp3 bool) []byte {
	texts := textsOf(request)
	return appendStrings(appendMap(out, len(texts)/2, resp3), texts...)
}

func replyScan(out []byte, request *call.Call, _ bool) []byte {
	result := request.Query.(*call.Scan).Result
	out = redcon.AppendBulkString(redcon.AppendArray(out, 2), strconv.FormatInt(result.Cursor, 10))
	return appendList(out, result.Keys)
}

// replyCounts gives each key and then its count.
func replyCounts(out []byte, request *call.Call, _ bool) []byte {
	top := request.Query.(*call.Top).Result
	out = redcon.AppendArray(out, 2*len(top))
	for _, key := range top {
		out = redcon.AppendInt(redcon.AppendBulkString(out, key.Key), key.Calls)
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
