package syntax

import (
	"bytes"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// Text that is pasted from a document or a chat brings characters that look
// like quotes or spaces and are neither. In a pattern they would match nothing.

const noBreakSpace = '\u00a0'

// isFalseQuote reports whether r looks like a quote, but is not one to Split.
func isFalseQuote(r rune) bool {
	return r == '`' || r == '´' || r >= utf8.RuneSelf && unicode.Is(unicode.Quotation_Mark, r)
}

func isInvisible(r rune) bool { return r != utf8.RuneError && !unicode.IsPrint(r) }

// hasFalseQuotes reports whether a word, apart from a final star, begins or ends with a false quote.
func hasFalseQuotes(word []byte) (rune, bool) {
	if first, _ := utf8.DecodeRune(word); isFalseQuote(first) {
		return first, true
	}
	last, _ := utf8.DecodeLastRune(bytes.TrimSuffix(word, []byte("*")))
	return last, isFalseQuote(last)
}

func describe(r rune) string {
	switch {
	case isFalseQuote(r):
		return fmt.Sprintf("the typographic quote %#U", r)
	case r == noBreakSpace || r == '\u202f':
		return fmt.Sprintf("the no-break space %U", r)
	default:
		return fmt.Sprintf("the invisible character %U", r)
	}
}

// PastedInFirstWord names a character of a line's first word that was probably
// pasted by mistake. It returns "" if there is none outside proper quotes.
func PastedInFirstWord(line []byte) string {
	const spaces = " \t\n\v\f\r"
	word := bytes.TrimLeft(line, spaces)
	if end := bytes.IndexAny(word, spaces+`"'#`); end >= 0 {
		word = word[:end]
	}
	if quote, found := hasFalseQuotes(word); found {
		return describe(quote)
	}
	for len(word) > 0 {
		r, size := utf8.DecodeRune(word)
		if r == utf8.RuneError && size == 1 {
			return fmt.Sprintf("the byte 0x%02x, which is not UTF-8", word[0])
		}
		if isInvisible(r) {
			return describe(r)
		}
		word = word[size:]
	}
	return ""
}

// PastedAround is like PastedInFirstWord, for an argument of a command, whose quotes the client
// has already removed. The rest of a key may be any text that an end user chose, so this
// looks only at the first character, and for a no-break space at the end.
func PastedAround(word []byte) string {
	first, _ := utf8.DecodeRune(word)
	if first >= utf8.RuneSelf && (isFalseQuote(first) || isInvisible(first)) {
		return describe(first)
	}
	if last, _ := utf8.DecodeLastRune(word); last == noBreakSpace {
		return describe(last)
	}
	return ""
}
