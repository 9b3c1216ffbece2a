package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"unicode/utf8"

	yamlparser "go.yaml.in/yaml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/yaml"
	kubejson "sigs.k8s.io/json"
)

// document is one JSON value or YAML document.
type document struct {
	content any // nil if it is empty
	line    int // where it begins, or where its fault is
}

var newline = []byte("\n")

func documents(data []byte) iter.Seq2[document, error] {
	return func(yield func(document, error) bool) {
		text, line, err := asUTF8(data)
		if err != nil {
			yield(document{line: line}, err)
			return
		}
		for line, section := range sections(text) {
			read := readYAML
			if isJSON(section) {
				read = readJSON
			}
			if !read(section, line, yield) {
				return
			}
		}
	}
}

// asUTF8 follows a byte order mark, such as PowerShell writes. It refuses bytes
// that the parsers would replace without a word.
func asUTF8(data []byte) (text []byte, badLine int, err error) {
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, 1, err
	}
	if bytes.IndexByte(text, '\r') >= 0 { // YAML ends a line at either, and JSON has neither inside a string
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), newline), []byte("\r"), newline)
	}
	for line := range bytes.Lines(text) {
		if badLine++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, badLine, errors.New("it is not text in UTF-8, or in UTF-16 with a byte order mark")
		}
	}
	return text, 0, nil
}

// sections yields what lies between "---" markers, with the number of its first line.
func sections(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		start, startLine, offset, number := 0, 1, 0, 0
		for line := range bytes.Lines(text) {
			number++
			if rest, ok := bytes.CutPrefix(line, []byte("---")); ok && (len(rest) == 0 || rest[0] <= ' ') {
				if !yield(startLine, text[start:offset]) {
					return
				}
				start, startLine = offset+len("---"), number
				if len(bytes.TrimSpace(rest)) == 0 {
					start, startLine = offset+len(line), number+1
				}
			}
			offset += len(line)
		}
		yield(startLine, text[start:])
	}
}

// isJSON tells JSON from YAML's flow style, by the quotes around the first key.
func isJSON(text []byte) bool {
	opened := bytes.TrimLeft(text, "[ \t\r\n")
	keys, isObject := bytes.CutPrefix(opened, []byte("{"))
	return isObject && bytes.HasPrefix(bytes.TrimSpace(keys), []byte(`"`))
}

func readYAML(text []byte, line int, yield func(document, error) bool) bool {
	doc := document{line: line}
	if err := cmp.Or(yaml.UnmarshalStrict(text, &doc.content), checkNothingFollows(text)); err != nil {
		yield(doc, fmt.Errorf("in the document that begins here: %w", err))
		return false
	}
	return yield(doc, nil)
}

// checkNothingFollows is needed as Unmarshal stops, without a word, wherever a document seems to end.
func checkNothingFollows(text []byte) error {
	var skipped struct{}
	decoder := yamlparser.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&skipped); err != nil && !errors.As(err, new(*yamlparser.TypeError)) {
		return nil // it is empty, or has a fault that Unmarshal reports
	}
	if err := decoder.Decode(&skipped); !errors.Is(err, io.EOF) {
		return errors.New(`more follows its end: check the indentation, and put a line of "---" between documents`)
	}
	return nil
}

func readJSON(text []byte, line int, yield func(document, error) bool) bool {
	for {
		rest := bytes.TrimLeft(text, " \t\r\n")
		doc := document{line: line + bytes.Count(text[:len(text)-len(rest)], newline)}
		var value json.RawMessage
		err := json.NewDecoder(bytes.NewReader(rest)).Decode(&value)
		if errors.Is(err, io.EOF) {
			return true
		}
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			doc.line += bytes.Count(rest[:max(syntax.Offset-1, 0)], newline)
		}
		if err == nil {
			doc.content, err = decodeJSON(value)
		}
		if err != nil {
			yield(doc, fmt.Errorf("invalid JSON: %w", err))
			return false
		}
		if !yield(doc, nil) {
			return false
		}
		text, line = rest[len(value):], doc.line+bytes.Count(value, newline)
	}
}

// decodeJSON keeps integers exact, and refuses a repeated key, whose first value would be lost.
func decodeJSON(value []byte) (content any, err error) {
	repeated, err := kubejson.UnmarshalStrict(value, &content, kubejson.DisallowDuplicateFields)
	if len(repeated) > 0 {
		return nil, repeated[0]
	}
	return content, err
}
