package syntax

import (
	"net/netip"
	"strings"
	"testing"
)

func FuzzAddress(f *testing.F) {
	for _, seed := range []string{"203.0.113.9", "::ffff:203.0.113.9", "[2001:DB8::1%eth0]", "010.0.0.01", "1.2.3", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := Address([]byte(text))
		if want, err := netip.ParseAddr(text); err == nil && got != want.WithZone("").Unmap() {
			t.Fatalf("%q gives %v, and netip %v", text, got, want)
		}
		if again, _ := Address([]byte(got.String())); ok && again != got {
			t.Fatalf("%q gives %v, which reads back as %v", text, got, again)
		}
	})
}

func FuzzCutRange(f *testing.F) {
	for _, seed := range []string{"ip:203.0.113.0/24", "ipv6:2001:db8::/32", "::ffff:10.0.0.0/104", "a/1", "ip:10.0.0.1/8", "::/99999999999999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		text, network, err := CutRange([]byte(pattern))
		if !network.IsValid() {
			return
		}
		address, _ := Address([]byte(pattern[len(text):strings.LastIndexByte(pattern, '/')]))
		if err != nil || network != network.Masked() || address != network.Addr() || !strings.HasPrefix(pattern, string(text)) {
			t.Fatalf("%q gives %q, %v, %v", pattern, text, network, err)
		}
	})
}

// A word that Quote has written is never taken for a pasted one.
func FuzzPasted(f *testing.F) {
	for _, seed := range []string{"“a”", "a’*", "\u00a0a", "a\xff", "plain", "`a`"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, word string) {
		if found := PastedInFirstWord([]byte(Quote([]byte(word)) + " BLOCK")); found != "" {
			t.Fatalf("%s has %s", Quote([]byte(word)), found)
		}
	})
}
