package engine

import (
	"encoding/binary"
	"errors"

	"throttled/engine/internal/table"
)

// A change is a sequence of items, each of which starts with its kind. They
// are absolute, never deltas, so applying one twice is harmless. This is the
// format of the log and of snapshots, and docs/consistency.md describes it.
const (
	changeKey      = 'K' // name length u16, value length u16, expires i64 (0 deletes), name, value
	changePiece    = 'P' // the same
	changeFlush    = 'F' // an empty text
	changeRuleSet  = 'S' // a text (a varint length, then bytes): the rule's line
	changeRuleDel  = 'D' // a text: the layer, then the pattern
	changeRuleLoad = 'L' // a text: the lines that replace all but the temporary rules, deflated

	// These are new in format 2.
	changeFormat     = 'V' // a text: the format, in one byte
	changeRuleFile   = 'O' // a text: the file's digest and the ends of its lines with FOR, then its lines, deflated
	changeRuleDisown = 'R' // an empty text

	putHeader = 1 + 2 + 2 + 8
)

var errMalformed = errors.New("malformed change")

type put struct {
	kind        byte
	name, value []byte
	expires     int64
}

func appendPut(dst []byte, shard int, name, value []byte, expires int64) []byte {
	kind := byte(changeKey)
	if shard >= firstPiece {
		kind = changePiece
	}
	dst = binary.LittleEndian.AppendUint32(append(dst, kind), uint32(len(name)|len(value)<<16))
	return append(append(appendInt64(dst, expires), name...), value...)
}

// readPut returns the put at the start of data and its size, or 0 if it is cut short.
func readPut(data []byte) (put, int) {
	if len(data) < putHeader {
		return put{}, 0
	}
	nameEnd := putHeader + int(binary.LittleEndian.Uint16(data[1:]))
	size := nameEnd + int(binary.LittleEndian.Uint16(data[3:]))
	if size > len(data) {
		return put{}, 0
	}
	return put{data[0], data[putHeader:nameEnd], data[nameEnd:size], int64(binary.LittleEndian.Uint64(data[5:]))}, size
}

// Apply makes the changes that a Journal's Cut or an engine's Dump produced.
// It ignores the memory cap: a replica holds whatever its leader did.
func (e *Engine) Apply(changes []byte) error {
	var room [prefetchDepth]put
	puts := room[:0]
	for len(changes) > 0 {
		kind := changes[0]
		isPut := kind == changeKey || kind == changePiece
		if !isPut || len(puts) == cap(puts) {
			e.applyPuts(puts)
			puts = puts[:0]
		}
		if isPut {
			p, size := readPut(changes)
			if size == 0 || size > table.MaxRecord || kind == changePiece && len(p.name) == 0 {
				return errMalformed
			}
			puts, changes = append(puts, p), changes[size:]
			continue
		}
		r := reader{rest: changes[1:]}
		text := r.bytes()
		if r.failed {
			return errMalformed
		}
		if err := e.applyShared(kind, text); err != nil {
			return err
		}
		changes = r.rest
	}
	e.applyPuts(puts)
	return nil
}

// applyPuts makes at most prefetchDepth puts.
func (e *Engine) applyPuts(puts []put) {
	var room [prefetchDepth]lookup
	lookups := room[:len(puts)]
	for i := range puts {
		if p := &puts[i]; p.kind == changePiece {
			lookups[i] = e.locatePiece(p.name)
		} else {
			hash := e.group.Hash(p.name)
			lookups[i] = lookup{e.keyShard(hash), hash}
		}
	}
	prefetchAll(lookups)
	for i, at := range lookups {
		p := &puts[i]
		at.shard.Lock()
		found := at.shard.table.Find(p.name, at.hash)
		at.shard.table.Put(&found, p.name, at.hash, p.value, p.expires)
		at.shard.Unlock()
	}
}

func (e *Engine) applyShared(kind byte, text []byte) (err error) {
	var rules *ruleSet
	if kind == changeRuleSet || kind == changeRuleLoad || kind == changeRuleFile {
		if rules, err = decodeRules(kind, text, e.Format()); err != nil {
			return err
		}
	}
	e.gate.Lock()
	defer e.gate.Unlock()
	switch {
	case kind == changeFlush:
		e.clearShards(scaleShard)
	case kind == changeFormat && len(text) == 1 && Format(text[0]) <= NewestFormat:
		e.setFormat(max(e.Format(), Format(text[0])))
	case kind == changeRuleLoad || kind == changeRuleFile:
		e.rules.load(rules)
	case kind == changeRuleDisown:
		e.rules.disown()
	case kind == changeRuleSet:
		for _, rule := range rules.in(Standing, Temporary, Shadow) {
			e.rules.layers[rule.Layer].set(rule.Pattern, rule)
		}
	case kind == changeRuleDel && len(text) > 0 && Layer(text[0]) <= Shadow:
		e.rules.layers[text[0]].set(string(text[1:]), nil)
	default:
		return errMalformed
	}
	return nil
}

// Dump is one step, from 0 to Shards-1, of copying the engine: it appends the
// changes that make that part of it in an empty one. Calls go on between steps,
// so the copy is whole only with the changes made since the first.
func (e *Engine) Dump(step int, dst []byte) []byte {
	if step == 0 {
		dst = e.dumpRules(dst)
	}
	s := &e.shards[step]
	s.Lock()
	defer s.Unlock()
	for record := range s.table.All {
		dst = appendPut(dst, step, record.Name(), record.Value(), record.Expires())
	}
	return dst
}
