package manifest

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var errNotText = errors.New("it is not text in UTF-8, or in UTF-16 with a byte order mark")

var newline = []byte("\n")

// span is a part of a file's text, which it shares.
type span struct {
	text []byte
	line int // on which it begins
}

// from returns the part of s that begins at offset.
func (s span) from(offset int) span {
	return span{s.text[offset:], s.line + bytes.Count(s.text[:offset], newline)}
}

// decodeText follows a byte order mark, as kubectl does, and ends each line with "\n".
// What is not valid in data is not valid in the text either, for [findBadText].
func decodeText(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		invalidateReplacements(text, data)
	}
	if bytes.IndexByte(text, '\r') >= 0 { // YAML ends a line at either, and JSON has neither inside a string
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), newline), []byte("\r"), newline)
	}
	return text, nil
}

// invalidateReplacements puts a bad byte wherever text has U+FFFD and its UTF-16
// source has not. The decoder writes that character for a lone surrogate.
func invalidateReplacements(text, source []byte) {
	const unitBytes = 2
	replacement := []byte("\xff\xfd")
	if source[0] == 0xff { // little-endian
		slices.Reverse(replacement)
	}
	offset := unitBytes // past the byte order mark
	for i, char := range string(text) {
		if char == utf8.RuneError && !bytes.HasPrefix(source[min(offset, len(source)):], replacement) {
			text[i] = 0xff
		}
		offset += unitBytes * utf16.RuneLen(char)
	}
}

// findBadText finds bytes that the parsers would silently replace.
func findBadText(s span) (line int, found bool) {
	line = s.line
	for text := range bytes.Lines(s.text) {
		if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
			return line, true
		}
		line++
	}
	return 0, false
}
