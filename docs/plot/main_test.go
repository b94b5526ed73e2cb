package main

import (
	"bytes"
	"os"
	"testing"
)

func TestFiguresAreCurrent(t *testing.T) {
	picture, err := draw()
	if err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string][]byte{"../algorithms.svg": picture, "../algorithms.md": []byte(memoryTable())} {
		if got, err := os.ReadFile(file); err != nil || !bytes.Contains(got, want) {
			t.Errorf("%s does not have what `go run ./docs/plot` gives: %v", file, err)
		}
	}
}
