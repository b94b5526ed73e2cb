package integration

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"throttled/integration/harness"
)

// A transcript is lines of `> COMMAND args`, each followed by a line with its
// reply as harness.Reply.Matches reads it. A name before the > picks a
// connection of that name. A # starts a comment between exchanges, or after
// two spaces. Arguments may be quoted as in redis-cli.
type exchange struct {
	line       int
	connection string
	args       []string
	want       string
}

var (
	commandLine = regexp.MustCompile(`^(\w*)> +(.*)$`)
	argument    = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^']*'|  #.*|\S+`)
)

func parseTranscript(text string, firstLine int) ([]exchange, error) {
	var exchanges []exchange
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	for i := 0; i < len(lines); i++ {
		line := strings.TrimSpace(lines[i])
		if line == "" || line[0] == '#' {
			continue
		}
		parts := commandLine.FindStringSubmatch(line)
		if parts == nil || i+1 == len(lines) || strings.TrimSpace(lines[i+1]) == "" {
			return nil, fmt.Errorf("line %d: want `> COMMAND` and a reply under it, got %q", firstLine+i, line)
		}
		args, err := splitArguments(parts[2])
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", firstLine+i, err)
		}
		want, _, _ := strings.Cut(lines[i+1], "  #")
		exchanges = append(exchanges, exchange{firstLine + i, parts[1], args, want})
		i++
	}
	return exchanges, nil
}

func splitArguments(line string) (args []string, err error) {
	for _, arg := range argument.FindAllString(line, -1) {
		switch arg[0] {
		case ' ':
			continue
		case '\'':
			arg = strings.Trim(arg, "'")
		case '"':
			arg, err = strconv.Unquote(arg)
			if err != nil {
				return nil, err
			}
		}
		args = append(args, arg)
	}
	return args, nil
}

func FuzzParseTranscript(f *testing.F) {
	f.Add("# note\na> ECHO \"x\\x00 y\" 'z'  # why\nx  # reply\n")
	f.Fuzz(func(t *testing.T, text string) {
		exchanges, _ := parseTranscript(text, 1)
		for _, e := range exchanges {
			if len(e.args) == 0 {
				t.Errorf("line %d has no command", e.line)
			}
		}
	})
}

func replay(t *testing.T, s *harness.Server, file string, firstLine int, text string) {
	exchanges, err := parseTranscript(text, firstLine)
	if err != nil || len(exchanges) == 0 {
		t.Fatalf("%s: %d exchanges: %v", file, len(exchanges), err)
	}
	connections := map[string]*harness.Conn{}
	for _, e := range exchanges {
		if connections[e.connection] == nil {
			conn, err := harness.Dial(s.Addr)
			harness.Check(t, err)
			defer conn.Close()
			connections[e.connection] = conn
		}
		reply, err := connections[e.connection].Do(e.args...)
		if err != nil {
			t.Fatalf("%s:%d: %v", file, e.line, err)
		}
		if !reply.Matches(e.want) {
			t.Errorf("%s:%d: %q\n got %s\nwant %s", file, e.line, e.args, reply, e.want)
		}
	}
}

// A first line of `# flags: ...` gives a transcript's server its flags.
func TestTranscripts(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob("testdata/transcripts/*.txt")
	if len(files) == 0 {
		t.Fatal("no transcripts")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			text := readFile(t, file)
			var cfg harness.Config
			first, _, _ := strings.Cut(text, "\n")
			if flags, ok := strings.CutPrefix(first, "# flags:"); ok {
				cfg.Args = strings.Fields(flags)
			}
			if i := slices.Index(cfg.Args, "--password"); i >= 0 {
				cfg.Password = cfg.Args[i+1]
			}
			inBothModes(t, cfg, func(t *testing.T, s *harness.Server) { replay(t, s, file, 1, text) })
		})
	}
}
