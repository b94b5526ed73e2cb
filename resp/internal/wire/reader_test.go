package wire

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"throttled/resp/internal/budget"
)

// readCommands feeds input in reads of the given sizes, over and over, and lists the commands and the error that ends them.
func readCommands(t *testing.T, input []byte, allowance Allowance, sizes ...int) (commands []string) {
	r := NewReader(budget.New(256<<20, budget.FreeShare))
	for turn := 0; len(input) > 0; turn++ {
		n := copy(r.Room(), input[:min(len(input), sizes[turn%len(sizes)])])
		if n == 0 {
			t.Fatalf("there is no room for the last %d bytes", len(input))
		}
		r.Filled(n)
		input = input[n:]
		for {
			var args [][]byte
			frame, err := r.Next(&args, allowance)
			if err != nil {
				return append(commands, err.Text)
			}
			if frame == nil {
				break
			}
			commands = append(commands, fmt.Sprintf("%q", args))
		}
	}
	return commands
}

var frameCases = map[string][]string{
	"*2\r\n$4\r\nECHO\r\n$3\r\n\r\n\x00\r\n*1\r\n$0\r\n\r\n": {`["ECHO" "\r\n\x00"]`, `[""]`},
	"\ufeffPING\n\r\n  a \"b c\" 'd'\r\n":                    {`["PING"]`, `["a" "b c" "d"]`},
	"*0\r\n*-1\r\nPING\r\n*1\r\n$4\r\nPI":                    {`["PING"]`},
	"*000000000000000000000001\r\n$1\r\na\r\n":               {`["a"]`},
	"$4\r\n":                          {`["$4"]`},
	"a \"b\r\n":                       {errQuotes.Text},
	"*1\r\n$-5\r\n":                   {errBulkLength.Text},
	"*1\r\n$9223372036854775807\r\nx": {errCommandSize.Text},
	"*1\r\n$1\r\nab\r\n":              {errBulkEnd.Text},
	"*99999999999\r\n":                {errArgumentCount.Text},
	"*1\r\n:1\r\n":                    {ProtocolError("expected '$', got ':'").Text},
}

func TestFrames(t *testing.T) {
	for input, want := range frameCases {
		for size := 1; size <= len(input); size++ {
			if got := readCommands(t, []byte(input), OrdinaryCommands, size); !slices.Equal(got, want) {
				t.Errorf("%q in reads of %d gives %q, want %q", input, size, got, want)
			}
		}
	}
}

func TestFramesAtTheirBounds(t *testing.T) {
	array := func(size int) string { // of that many bytes in all
		length := size - len(fmt.Sprintf("*1\r\n$%d\r\n\r\n", size))
		return fmt.Sprintf("*1\r\n$%d\r\n%s\r\n", length, strings.Repeat("x", length))
	}
	inline := func(size int) string { return strings.Repeat("x", size-1) + "\n" }
	for _, c := range []struct {
		input     string
		allowance Allowance
		want      string
	}{
		{array(maxSmallCommand), SmallCommands, `["xxx`},
		{array(maxSmallCommand + 1), SmallCommands, errCommandSize.Text},
		{array(5 * maxSmallCommand), OrdinaryCommands, `["xxx`},
		{array(MaxCommand + 1), OrdinaryCommands, errCommandSize.Text},
		{inline(maxSmallCommand), OrdinaryCommands, `["xxx`},
		{inline(maxSmallCommand + 1), OrdinaryCommands, errInlineSize.Text},
	} {
		for _, size := range []int{1000, len(c.input)} {
			if got := readCommands(t, []byte(c.input), c.allowance, size); len(got) != 1 || !strings.HasPrefix(got[0], c.want) {
				t.Errorf("%d bytes in reads of %d give %.80q, want %q", len(c.input), size, got, c.want)
			}
		}
	}
}

func FuzzFrames(f *testing.F) {
	for input := range frameCases {
		f.Add([]byte(input), uint8(2), uint8(7))
	}
	f.Add([]byte("*01\r\n$+1\r\na\r\n*1\r\n$-0\r\n\r\n"), uint8(0), uint8(3))
	f.Add([]byte("*1\r\n$18446744073709551617\r\na\r\n"), uint8(0), uint8(3))
	f.Add([]byte("*1\r\n$\r\n\r\n*\r\n"), uint8(0), uint8(3))
	f.Fuzz(func(t *testing.T, input []byte, first, second uint8) {
		whole := readCommands(t, input, OrdinaryCommands, len(input))
		for _, sizes := range [][]int{{1}, {1 + int(first), 1 + int(second)}} {
			if split := readCommands(t, input, OrdinaryCommands, sizes...); !slices.Equal(split, whole) {
				t.Fatalf("%q gives %q at once, and %q in reads of %v", input, whole, split, sizes)
			}
		}
	})
}

func TestAFrameThatIsPutBackReadsTheSameAgain(t *testing.T) {
	for input, want := range frameCases {
		r := ReaderOf([]byte(input))
		var args [][]byte
		for _, command := range want {
			if frame, _ := r.Next(&args, OrdinaryCommands); frame != nil {
				r.PutBack(frame)
			}
			_, err := r.Next(&args, OrdinaryCommands)
			got := fmt.Sprintf("%q", args)
			if err != nil {
				got = err.Text
			}
			if got != command {
				t.Errorf("%q gives %s the second time, want %s", input, got, command)
			}
		}
	}
}
