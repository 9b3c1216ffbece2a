package main

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// isTerminalControl reports whether a terminal acts on r, or reorders text for it.
func isTerminalControl(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// isTerminalControlExceptNewline is for text that is meant to have several lines.
func isTerminalControlExceptNewline(r rune) bool {
	return r != '\n' && isTerminalControl(r)
}

// printable writes terminal controls, and what is not UTF-8, as Go's escapes.
func printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, isTerminalControl) {
		return text
	}
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if isTerminalControl(r) || !utf8.ValidString(char) {
			char = strings.Trim(strconv.QuoteToASCII(char), `"`)
		}
		safe.WriteString(char)
		text = text[size:]
	}
	return safe.String()
}

// printableJSON escapes what encoding/json leaves raw. That can only be inside
// a string, so the value stays the same. Noncharacters go too, as YAML forbids them.
func printableJSON(text []byte) []byte {
	needsEscape := func(r rune) bool { return isTerminalControlExceptNewline(r) || r == 0xfffe || r == 0xffff }
	var safe []byte
	for {
		i := bytes.IndexFunc(text, needsEscape)
		if i < 0 {
			return append(safe, text...)
		}
		r, size := utf8.DecodeRune(text[i:])
		safe, text = fmt.Appendf(append(safe, text[:i]...), `\u%04x`, r), text[i+size:]
	}
}
