package manifest

import (
	"bytes"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/yaml"
)

func (r *reader) yamlDocument(s span) document {
	doc := document{span: s, decode: r.decodeYAML, decodeItem: r.decodeYAMLItem}
	if isItem(skipComments(s).text) {
		if items, after := cutItems(s.text); len(after) == 0 {
			doc.head, doc.items = []byte("[]"), items
		}
		return doc
	}
	before, list, found := cutAtItemsKey(s.text)
	if found && isYAML(before) { // or else the key is inside a quoted string
		items, after := cutItems(list)
		doc.head, doc.items = slices.Concat(before, []byte("items: []\n"), after), items
	}
	return doc
}

func cutAtItemsKey(text []byte) (before, after []byte, found bool) {
	offset := 0
	for line := range bytes.Lines(text) {
		if string(line) == "items:\n" {
			return text[:offset], text[offset+len(line):], true
		}
		offset += len(line)
	}
	return nil, nil, false
}

// cutItems cuts the block sequence that text begins with, by indentation alone. Where
// that cuts through a quoted string or a flow collection, the item fails to decode.
func cutItems(text []byte) (items [][]byte, after []byte) {
	start, end, itemIndent := 0, 0, -1
	for line := range bytes.Lines(text) {
		content := bytes.TrimLeft(line, " ")
		indent := len(line) - len(content)
		switch {
		case len(content) == 0 || content[0] == '\n' || content[0] == '#':
		case itemIndent < 0 && isItem(content):
			itemIndent = indent
		case itemIndent < 0:
			return nil, text
		case indent == itemIndent && isItem(content):
			items, start = append(items, text[start:end]), end
		case indent <= itemIndent:
			return append(items, text[start:end]), text[end:]
		}
		end += len(line)
	}
	return append(items, text[start:]), nil
}

func isItem(content []byte) bool {
	return bytes.HasPrefix(content, []byte("- ")) || bytes.HasPrefix(content, []byte("-\n"))
}

// decodeYAML converts as kubectl does, once it is known to be safe.
func (r *reader) decodeYAML(text []byte) (d decoded, _ error) {
	root, err := parseYAML(text)
	if err != nil || root == nil {
		return d, err
	}
	check := newYAMLCheck(r.aliasBudget)
	if _, err := check.measure(root); err != nil {
		return d, err
	}
	r.aliasBudget, d.repeat = check.aliasBudget, check.repeat
	err = yaml.Unmarshal(text, &d.content)
	return d, err
}

// decodeYAMLItem decodes a sequence of one element.
func (r *reader) decodeYAMLItem(text []byte) (decoded, error) {
	d, err := r.decodeYAML(text)
	if err != nil {
		return d, err
	}
	elements, _ := d.content.([]any)
	if len(elements) != 1 {
		return d, errors.New("it is not one item")
	}
	d.content = elements[0]
	return d, nil
}
