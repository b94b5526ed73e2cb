package script

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

var scriptCases = map[string]string{
	`return redis.call('CL.THROTTLE', KEYS[1], ARGV[2], 30, -1)`: `["CL.THROTTLE" "key" "two" "30" "-1"] 0`,
	"\n return redis . call ( \"a,b)\" , '' ) [ 2 ] ;\n":         `["a,b)" ""] 2`,
	`return redis.call('a', KEYS[2])`:                            "the script uses KEYS[2], and only 1 were given",
	`return redis.call('a',)`:                                    errScript.Text,
	`return redis.call()`:                                        errScript.Text,
	`return redis.call('a\n')`:                                   errScript.Text,
	`return redis.call('a', 1.5)`:                                errScript.Text,
	`return redis.call('a', ARGV[0])`:                            errScript.Text,
	`return redis.call('a')[0]`:                                  errScript.Text,
	`return redis.call('a') + redis.call('b')`:                   errScript.Text,
	`redis.call('a') return redis.call('b')`:                     errScript.Text,
	`return redis.call('a' .. KEYS[1])`:                          errScript.Text,
}

func TestScripts(t *testing.T) {
	for source, want := range scriptCases {
		var got string
		s, err := parseScript([]byte(source))
		if err == nil {
			var command [][]byte
			command, err = s.Expand(nil, [][]byte{[]byte("key")}, [][]byte{[]byte("one"), []byte("two")})
			got = fmt.Sprintf("%q %d", command, s.Pick)
		}
		if err != nil {
			got = err.Text
		}
		if got != want {
			t.Errorf("%s gives %s, want %s", source, got, want)
		}
	}
}

// A script that is accepted means the same once it is written out plainly.
func FuzzParseScript(f *testing.F) {
	for source := range scriptCases {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		s, err := parseScript([]byte(source))
		if err != nil || len(source) > maxScript/4 {
			return
		}
		var words []string
		for _, a := range s.arguments {
			switch literal := string(a.literal); {
			case a.isKey:
				words = append(words, fmt.Sprintf("KEYS[%d]", a.n))
			case a.n > 0:
				words = append(words, fmt.Sprintf("ARGV[%d]", a.n))
			case strings.Contains(literal, "'"):
				words = append(words, `"`+literal+`"`)
			default:
				words = append(words, "'"+literal+"'")
			}
		}
		plain := "return redis.call(" + strings.Join(words, ",") + ")"
		if s.Pick > 0 {
			plain += fmt.Sprintf("[%d]", s.Pick)
		}
		if again, err := parseScript([]byte(plain)); err != nil || again.Pick != s.Pick || !reflect.DeepEqual(again.arguments, s.arguments) {
			t.Errorf("%q is read as %q, which gives %+v, %v", source, plain, again, err)
		}
	})
}
