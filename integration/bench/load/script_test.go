package load

import (
	"strings"
	"testing"
)

func TestPlaceholdersBecomeDigits(t *testing.T) {
	b := newBatch(Script{Open: Command(1, "A"), Call: Command(1, "k"+Key, Key, OtherKey, Serial), Close: Command(1, "Z")}, 1)
	src := newSource(Keys{Count: 100_000_000, Order: Sequential})
	src.drawn = 12_345_678
	want := Command(1, "A").Then(Command(1, "k12345678", "12345678", "12345679", "00000001")).Then(Command(1, "Z"))
	if got := string(b.next(src)); got != want.wire || b.lines != want.lines {
		t.Errorf("got %q with %d lines, want %+v", got, b.lines, want)
	}
}

// FuzzTally checks that how the replies are cut into reads changes no verdict.
func FuzzTally(f *testing.F) {
	f.Add([]byte{0, 1, 1, 0}, uint8(1))
	f.Add([]byte{1, 0, 2, 1}, uint8(3))
	f.Add([]byte{1, 1, 1}, uint8(255))
	f.Fuzz(func(t *testing.T, kinds []byte, cut uint8) {
		if len(kinds) == 0 {
			return
		}
		replies := []string{"*2\r\n:0\r\n:1\r\n", "*2\r\n:1\r\n:-1\r\n", "-OOM no room\r\n"}
		var wire []byte
		var counts [3]int
		for _, kind := range kinds {
			wire = append(wire, replies[kind%3]...)
			counts[kind%3]++
		}
		b := newBatch(Script{Call: Command(3, "X"), Denial: "*2\r\n:1"}, len(kinds))
		var replied tally
		for len(wire) > 0 {
			n := min(len(wire), int(cut)+1)
			done, denied, err := replied.add(b, wire[:n])
			wire = wire[n:]
			if err != nil && counts[2] > 0 && strings.Contains(err.Error(), "-OOM") {
				return
			}
			if err != nil || done != (len(wire) == 0) || done && denied != counts[1] {
				t.Fatalf("with %d bytes to come: done %v, %d denied, %v; sent %v", len(wire), done, denied, err, counts)
			}
		}
	})
}

func TestOctetsSpellTheKeyNumber(t *testing.T) {
	text := []byte(Octets)
	patchOctets(text, 120_934)
	if got, want := string(text), "112.109.134"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
