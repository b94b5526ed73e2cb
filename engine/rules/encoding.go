package rules

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"

	"throttled/engine/format"
	"throttled/engine/internal/codec"
)

// Rules are stored and replicated as their lines, in which nothing depends on when they are read.
// Many at once are deflated, which shrinks them about tenfold. That matters because calls
// wait while a load is replicated. A file's rules are preceded by what is known of the file:
//
//	+-------------+--------------+-------------------------------------+----------------+
//	| digest text | count varint | count × (fingerprint 16 B, end i64) | deflated lines |
//	+-------------+--------------+-------------------------------------+----------------+

// Snapshot is the rules of a Set at one moment. It stays as it is while the Set changes.
type Snapshot struct {
	file *loadedFile
	// owned are the rules that the next load would replace.
	owned []*Rule
	// Temporary are the temporary rules that commands have set.
	Temporary []*Rule
}

// Snapshot returns the set's rules as they are now.
func (s *Set) Snapshot() Snapshot {
	return Snapshot{s.file, s.in(Standing, Shadow, Declared), s.in(Temporary)}
}

// Encode returns all of the rules but Temporary, as a Load has them in its Encoded.
func (s Snapshot) Encode() (encoded []byte, isFile bool) {
	return encode(s.file, s.owned), s.file != nil
}

func encode(file *loadedFile, rules []*Rule) []byte {
	var header []byte
	if file != nil {
		header = codec.AppendUvarint(codec.AppendText(nil, file.digest), int64(len(file.ends)))
		for line, end := range file.ends {
			header = codec.AppendInt64(append(header, line[:]...), end)
		}
	}
	packed := bytes.NewBuffer(header)
	w, _ := flate.NewWriter(packed, flate.BestSpeed) // Nothing here can fail.
	var pace pacedLoop
	for _, rule := range rules {
		_, _ = io.WriteString(w, rule.line+"\n")
		pace.rest(len(rule.line))
	}
	_ = w.Close()
	return packed.Bytes()
}

// Decode reads rules that were encoded under a format.
func Decode(encoded []byte, isFile bool, version format.Version) (*Set, error) {
	in := codec.Reader{Rest: encoded}
	var file *loadedFile
	if isFile {
		file = &loadedFile{digest: string(in.Text()), ends: map[fingerprint]int64{}}
		for n := in.Uvarint(); n > 0 && !in.Failed; n-- {
			var line fingerprint
			copy(line[:], in.Take(len(line)))
			file.ends[line] = in.Int64()
		}
	}
	lines, err := io.ReadAll(flate.NewReader(bytes.NewReader(in.Rest)))
	if err != nil {
		return nil, errors.New("stored rules are malformed")
	}
	rules, err := DecodeLines(lines, version)
	if err == nil {
		rules.file = file
	}
	return rules, err
}

// DecodeLines reads lines that were stored under a format. It accepts all that any release has.
func DecodeLines(lines []byte, version format.Version) (*Set, error) {
	parser := NewParser(0, version)
	parser.stored = true
	rules, err := parser.parseText(lines)
	if err != nil {
		return nil, fmt.Errorf("a stored rule cannot be read: %w", err)
	}
	return rules, nil
}
