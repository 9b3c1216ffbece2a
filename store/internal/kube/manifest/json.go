package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf16"

	"k8s.io/apimachinery/pkg/util/yaml"
	kubejson "sigs.k8s.io/json"
)

var (
	errCutShort      = io.ErrUnexpectedEOF
	errLoneSurrogate = errors.New(`it is not text: a \u escape is half of a surrogate pair`)
)

func looksLikeJSON(text []byte) bool {
	return yaml.IsJSONBuffer(text) || text[0] == '[' || bytes.HasPrefix(text, []byte("null\n"))
}

// hasQuotedKey tells whether a text that is not valid was meant to be JSON, to word the error.
func hasQuotedKey(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(text, "[{ \t\n"), []byte(`"`))
}

// jsonDocument returns the value that s begins with.
func jsonDocument(s span) (document, error) {
	c := jsonCutter{Decoder: json.NewDecoder(bytes.NewReader(s.text)), text: s.text}
	if err := c.scanValue(); isEndOfText(err) {
		return document{}, errCutShort
	} else if err != nil {
		return document{}, err
	}
	text := s.text[:c.InputOffset()]
	doc := document{span: span{text, s.line}, decode: decodeJSON, decodeItem: decodeJSON, items: c.items}
	if len(c.items) > 0 {
		doc.head = slices.Concat(text[:c.itemsStart], text[c.itemsEnd:])
	}
	return doc, nil
}

// isEndOfText also knows the decoder of Go 1.27, which reports that as a syntax error.
func isEndOfText(err error) bool {
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	return errors.Is(err, io.EOF) || isSyntax && syntax.Error() == "unexpected end of JSON input"
}

// jsonCutter finds the end of a value, and the elements of it or of its field "items".
type jsonCutter struct {
	*json.Decoder
	text []byte

	items                [][]byte
	itemsStart, itemsEnd int64 // inside the brackets
}

func (c *jsonCutter) scanValue() error {
	if c.text[0] == '[' {
		return c.scanItems()
	}
	opening, err := c.Token()
	if err != nil || opening != json.Delim('{') {
		return err
	}
	for c.More() {
		key, err := c.Token()
		if err != nil {
			return err
		}
		if key == "items" && bytes.HasPrefix(bytes.TrimLeft(c.text[c.InputOffset():], ": \t\n"), []byte("[")) {
			err = c.scanItems()
		} else {
			err = c.Decode(new(valueLength))
		}
		if err != nil {
			return err
		}
	}
	_, err = c.Token()
	return err
}

func (c *jsonCutter) scanItems() error {
	if _, err := c.Token(); err != nil {
		return err
	}
	c.items, c.itemsStart = nil, c.InputOffset()
	for c.More() {
		var length valueLength
		if err := c.Decode(&length); err != nil {
			return err
		}
		c.items = append(c.items, c.text[c.InputOffset()-int64(length):c.InputOffset()])
	}
	c.itemsEnd = c.InputOffset()
	_, err := c.Token()
	return err
}

// valueLength skips a value, and keeps only its length.
type valueLength int

func (n *valueLength) UnmarshalJSON(value []byte) error {
	*n = valueLength(len(value))
	return nil
}

// locateJSONError scans s again, as the offsets in a decoder's errors leave out its tokens.
func locateJSONError(s span, err error) (line int, _ error) {
	if errors.Is(err, errCutShort) {
		return s.line, err
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(s.text, new(valueLength))); ok {
		return s.from(max(int(syntax.Offset)-1, 0)).line, syntax
	}
	return s.line, err
}

// decodeJSON keeps integers exact.
func decodeJSON(text []byte) (d decoded, _ error) {
	repeats, err := kubejson.UnmarshalStrict(text, &d.content, kubejson.DisallowDuplicateFields)
	if len(repeats) > 0 {
		d.repeat = repeats[0]
	}
	return d, err
}

// findLoneSurrogate finds in valid JSON an escape that the decoder would silently make U+FFFD.
func findLoneSurrogate(s span) (line int, found bool) {
	const escapeLength = len(`\u0000`)
	for rest := s.text; ; {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 {
			return 0, false
		}
		rest = rest[i:]
		switch first := escapedRune(rest); {
		case !utf16.IsSurrogate(first):
			rest = rest[2:]
		case utf16.DecodeRune(first, escapedRune(rest[escapeLength:])) != unicode.ReplacementChar:
			rest = rest[2*escapeLength:]
		default:
			return s.from(len(s.text) - len(rest)).line, true
		}
	}
}

// escapedRune returns the code of the \u escape that valid JSON begins with, or 0.
func escapedRune(text []byte) rune {
	digits, isEscape := bytes.CutPrefix(text, []byte(`\u`))
	if !isEscape {
		return 0
	}
	code, _ := strconv.ParseUint(string(digits[:4]), 16, 16)
	return rune(code)
}
