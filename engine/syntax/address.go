package syntax

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"
)

const (
	// maxAddress is longer than any spelling of an address, even with a zone.
	maxAddress = 64
	// mappedBits is how many bits precede an IPv4 address that is mapped into IPv6.
	mappedBits = 96
)

var leadingZeros = regexp.MustCompile(`\b0+(\d)`)

// Address reads an IP address, and gives one result for all of its spellings:
// in any letter case, with leading zeros, in brackets, with a zone, or as IPv4
// mapped into IPv6.
func Address(word []byte) (netip.Addr, bool) {
	if len(word) > 2 && word[0] == '[' && word[len(word)-1] == ']' {
		word = word[1 : len(word)-1]
	}
	word, _, _ = bytes.Cut(word, []byte("%"))
	address, ok := bareAddress(word)
	return address.Unmap(), ok
}

// bareAddress reads an IP address that has no brackets and no zone.
func bareAddress(word []byte) (netip.Addr, bool) {
	// netip allocates for each error, so most other text is turned away first.
	isAddressByte := func(c byte) bool { return c-'0' <= 9 || Upper(c)-'A' < 6 || c == '.' || c == ':' }
	if len(word) < len("::") || len(word) > maxAddress || span(word, isAddressByte) < len(word) {
		return netip.Addr{}, false
	}
	text := unsafe.String(&word[0], len(word)) // This is safe, because an address without a zone keeps no reference to its text.
	address, err := netip.ParseAddr(text)
	if err != nil && strings.Contains(text, ".") {
		address, err = netip.ParseAddr(leadingZeros.ReplaceAllString(text, "$1"))
	}
	return address, err == nil
}

// CutRange splits a pattern that ends in a CIDR range into the text before the
// range and the range itself. The range is the longest tail that reads as one
// and does not follow a letter or digit. It is the zero Prefix if the pattern
// has none, or on an error, which says why the range is impossible.
func CutRange(pattern []byte) (text []byte, network netip.Prefix, err error) {
	slash := bytes.LastIndexByte(pattern, '/')
	digits := pattern[slash+1:]
	if slash < 0 || len(digits) == 0 || span(digits, func(c byte) bool { return c-'0' <= 9 }) < len(digits) {
		return nil, netip.Prefix{}, nil
	}
	for start := max(0, slash-maxAddress); start < slash; start++ {
		before, _ := utf8.DecodeLastRune(pattern[:start])
		if unicode.IsLetter(before) || unicode.IsDigit(before) {
			continue
		}
		if address, ok := bareAddress(pattern[start:slash]); ok {
			network, err = rangeOf(address, digits)
			return pattern[:start], network, err
		}
	}
	return nil, netip.Prefix{}, nil
}

// mistypedRanges are endings of a pattern that look like a CIDR range but are not valid, each with its advice.
var mistypedRanges = []struct {
	ending *regexp.Regexp
	advice string
}{
	{regexp.MustCompile(`\b\d+(\.\d+){3}/(\d+(\.\d+){3}|-\d+)$`), "write the length of a range as a number of bits, such as /24"},
	{regexp.MustCompile(`(\b\d+(\.\d+){2}\.0|::)/\d{1,3}\*$`), "a range takes no *"},
	{regexp.MustCompile(`\b\d+(\.\d+){3}/\d+$`), "each number of an IPv4 address is from 0 to 255"},
	{regexp.MustCompile(`\[[[:xdigit:]:.]*:[[:xdigit:]:.]*\]/\d+$`), "write the address of a range without brackets"},
	{regexp.MustCompile(`\b[[:xdigit:]]{4}(:[[:xdigit:]]{1,4})+:/\d+$`), "end the address of an IPv6 range with ::"},
}

// CheckRangeTypo returns an error for a pattern in which CutRange finds no range, but which looks as if it were meant to end in one.
func CheckRangeTypo(pattern []byte) error {
	tail := pattern[max(0, len(pattern)-2*maxAddress):]
	if !bytes.Contains(tail, []byte("/")) {
		return nil
	}
	for _, typo := range mistypedRanges {
		if typo.ending.Match(tail) {
			return errors.New(typo.advice)
		}
	}
	return nil
}

func rangeOf(address netip.Addr, length []byte) (netip.Prefix, error) {
	bits, err := strconv.Atoi(string(length))
	if err != nil || bits > address.BitLen() {
		return netip.Prefix{}, fmt.Errorf("the length of the range at %s must be from 0 to %d", address, address.BitLen())
	}
	network := netip.PrefixFrom(address, bits)
	if network != network.Masked() {
		return netip.Prefix{}, fmt.Errorf("the range %s has host bits set: write %s, or %s/%d for the one address", network, network.Masked(), address, address.BitLen())
	}
	if address.Is4In6() {
		network = netip.PrefixFrom(address.Unmap(), bits-mappedBits)
	}
	return network, nil
}

// SpelledBits returns how many bits of an address are fixed by the start of its text. Only whole
// octets or groups count, so "10.1." and "10.1.2" both fix 16.
func SpelledBits(start []byte, isIPv4 bool) int {
	if isIPv4 {
		return 8 * bytes.Count(start, []byte("."))
	}
	groups := 0
	for i, c := range start {
		if c == ':' && i > 0 && start[i-1] != ':' && start[i-1] != '[' {
			groups++
		}
	}
	return 16 * groups
}
