package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// These are the cases in which kubectl silently drops an object.
var (
	errMoreFollows = errors.New(`more follows its end: check the indentation, and put a line of "---" between documents`)
	errRunTogether = errors.New(`it has kind and metadata twice: put a line of "---" between objects`)
)

// parseYAML returns the syntax tree of the one document in text, with its aliases
// not expanded. It returns nil if there is none.
func parseYAML(text []byte) (*yaml.Node, error) {
	var doc yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errMoreFollows
	}
	root := doc.Content[0]
	if countKey(root, "kind") > 1 && countKey(root, "metadata") > 1 {
		return nil, errRunTogether
	}
	return root, nil
}

func isYAML(text []byte) bool {
	_, err := parseYAML(text)
	return err == nil
}

func countKey(node *yaml.Node, key string) (count int) {
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			count++
		}
	}
	return count
}

// yamlCheck finds in a syntax tree what the conversion to JSON would hide, or choke on.
type yamlCheck struct {
	aliasBudget int
	sizes       map[*yaml.Node]int // of the anchors so far
	repeat      error
}

func newYAMLCheck(aliasBudget int) *yamlCheck {
	return &yamlCheck{aliasBudget: aliasBudget, sizes: map[*yaml.Node]int{}}
}

// measure returns the size of node with its aliases expanded, and takes those from the budget.
func (c *yamlCheck) measure(node *yaml.Node) (size int, _ error) {
	switch {
	case node.Kind == yaml.AliasNode:
		return c.measureAlias(node)
	case node.Kind == yaml.MappingNode && c.repeat == nil:
		c.repeat = findRepeatedKey(node)
	case node.Tag == "!!binary":
		var text string
		if err := node.Decode(&text); err == nil && !utf8.ValidString(text) {
			return 0, fmt.Errorf("line %d: a !!binary value is not text in UTF-8; leave out the tag to keep it as base64", node.Line)
		}
	}
	size = bytesPerValue + len(node.Value)
	for _, child := range node.Content {
		childSize, err := c.measure(child)
		if err != nil {
			return 0, err
		}
		size += childSize
	}
	if node.Anchor != "" {
		c.sizes[node] = size
	}
	return size, nil
}

func (c *yamlCheck) measureAlias(alias *yaml.Node) (size int, _ error) {
	size, isComplete := c.sizes[alias.Alias]
	if !isComplete {
		return 0, fmt.Errorf("line %d: the anchor %q contains itself", alias.Line, alias.Value)
	}
	c.aliasBudget -= size
	if c.aliasBudget < 0 {
		return 0, errAliases
	}
	return size, nil
}

// findRepeatedKey does not count a key that overrides a merged one.
func findRepeatedKey(mapping *yaml.Node) error {
	seen := map[string]bool{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		if key.Kind != yaml.ScalarNode || key.Tag == "!!merge" {
			continue
		}
		if seen[key.Value] {
			return fmt.Errorf("duplicate field %.64q", key.Value)
		}
		seen[key.Value] = true
	}
	return nil
}
