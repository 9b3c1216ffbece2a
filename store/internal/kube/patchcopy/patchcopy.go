// Package patchcopy measures what the copy operations of a JSON patch would add to a document.
//
// Each copy can double a document, so a short patch can fill the memory. The library
// that applies patches has a limit, but only one for the whole process.
package patchcopy

import (
	"encoding/json"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
)

// HasCopy reports whether any operation is a copy.
func HasCopy(patch jsonpatch.Patch) bool {
	return slices.ContainsFunc(patch, func(op jsonpatch.Operation) bool { return op.Kind() == "copy" })
}

// Exceeds reports whether applying patch would copy more than limit bytes in all. It
// stops at an operation that does not apply, as the library will. It ignores test operations.
func Exceeds(patch jsonpatch.Patch, document []byte, limit int) bool {
	s := simulation{root: &node{text: document}}
	for _, op := range patch {
		if !s.apply(op) || s.copied > limit {
			break
		}
	}
	return s.copied > limit
}

type simulation struct {
	root   *node
	copied int // bytes
}

// apply reports whether op applies.
func (s *simulation) apply(op jsonpatch.Operation) bool {
	path, err := op.Path()
	if err != nil {
		return false
	}
	switch op.Kind() {
	case "test":
		return true
	case "add":
		return s.add(path, valueOf(op))
	case "remove":
		return s.remove(path)
	case "replace":
		if path == "" {
			s.root = valueOf(op)
			return true
		}
		return s.replace(path, valueOf(op))
	}

	from, err := op.From()
	value, found := s.get(from)
	switch {
	case err != nil || !found:
		return false
	case op.Kind() == "move":
		return s.remove(from) && s.add(path, value)
	case op.Kind() != "copy":
		return false
	case value == nil: // a missing field is copied as null, at no cost
		return s.add(path, nil)
	}
	text, err := json.Marshal(value)
	if err != nil || !s.add(path, &node{text: text}) {
		return false
	}
	s.copied += len(text)
	return true
}

func valueOf(op jsonpatch.Operation) *node {
	switch text, given := op["value"]; {
	case !given:
		return nil
	case text == nil:
		return &node{text: []byte("null")}
	default:
		return &node{text: *text}
	}
}

var unescape = strings.NewReplacer("~1", "/", "~0", "~").Replace

// parent returns the object or array that path points into, or nil, and the last key of path.
func (s *simulation) parent(path string) (parent *node, key string) {
	keys := strings.Split(path, "/")[1:]
	if len(keys) == 0 {
		return nil, ""
	}
	parent = s.root.open()
	for _, key := range keys[:len(keys)-1] {
		child, _ := parent.get(unescape(key))
		parent = child.open()
	}
	return parent, unescape(keys[len(keys)-1])
}

func (s *simulation) get(path string) (*node, bool) {
	parent, key := s.parent(path)
	return parent.get(key)
}

func (s *simulation) add(path string, value *node) bool {
	parent, key := s.parent(path)
	return parent.add(key, value)
}

func (s *simulation) replace(path string, value *node) bool {
	parent, key := s.parent(path)
	return parent.replace(key, value)
}

func (s *simulation) remove(path string) bool {
	parent, key := s.parent(path)
	return parent.remove(key)
}
