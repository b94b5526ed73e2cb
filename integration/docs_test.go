package integration

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"throttled/integration/harness"
)

type codeBlock struct {
	line int
	text string
}

func codeBlocks(t *testing.T, file, language string) (blocks []codeBlock) {
	page := readFile(t, file)
	fence := regexp.MustCompile("(?ms)^ *```" + language + "\r?\n(.*?)^ *```")
	for _, at := range fence.FindAllStringSubmatchIndex(page, -1) {
		blocks = append(blocks, codeBlock{1 + strings.Count(page[:at[2]], "\n"), page[at[2]:at[3]]})
	}
	return blocks
}

// Every ```redis block of the manual is a transcript, run on a fresh server.
func TestManual(t *testing.T) {
	t.Parallel()
	top, _ := filepath.Glob("../*.md")
	below, _ := filepath.Glob("../*/*.md")
	found := 0
	for _, file := range append(top, below...) {
		for _, block := range codeBlocks(t, file, "redis") {
			found++
			t.Run(fmt.Sprintf("%s:%d", filepath.Base(file), block.line), func(t *testing.T) {
				t.Parallel()
				replay(t, harness.InMemory(t), file, block.line, block.text)
			})
		}
	}
	if found == 0 {
		t.Fatal("the manual has no examples")
	}
}

func TestManualClientSnippets(t *testing.T) {
	t.Parallel()
	for language, command := range map[string]func(t *testing.T, source string) []string{
		"go": func(t *testing.T, source string) []string {
			return []string{buildGo(t, ".", tempFile(t, "main.go", source))}
		},
		"python": func(t *testing.T, source string) []string { return []string{needPython(t), "-c", source} },
		"js": func(t *testing.T, source string) []string {
			return []string{needNode(t, clientsDir), "--input-type=module", "-e", source}
		},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			blocks := codeBlocks(t, "../docs/clients.md", language)
			if len(blocks) == 0 {
				t.Fatal("no snippet")
			}
			for _, block := range blocks {
				const shown = "127.0.0.1:6379"
				if !strings.Contains(block.text, shown) {
					t.Fatalf("the snippet at line %d does not name %s", block.line, shown)
				}
				s := harness.InMemory(t)
				argv := command(t, strings.ReplaceAll(block.text, shown, s.Addr))
				cmd := harness.Command(nil, argv[0], argv[1:]...)
				cmd.Dir = clientsDir
				wantText(t, harness.Output(t, cmd), "allowed, 19 left")
			}
		})
	}
}
