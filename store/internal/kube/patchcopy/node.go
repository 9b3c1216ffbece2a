package patchcopy

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
)

// node is a JSON value that is decoded only as deep as a patch reaches. A nil node is null.
//
// get, add, replace and remove need a node from open. They report whether the key
// is usable by the library's rules, which are laxer than those of RFC 6902.
type node struct {
	text   json.RawMessage  // nil once it is decoded
	fields map[string]*node // nil for an array
	items  []*node
}

func (n *node) UnmarshalJSON(text []byte) error {
	n.text = bytes.Clone(text)
	return nil
}

func (n *node) MarshalJSON() ([]byte, error) {
	switch {
	case n.text != nil:
		return n.text, nil
	case n.fields != nil:
		return json.Marshal(n.fields)
	}
	return json.Marshal(n.items)
}

// open decodes one level of n. It returns nil unless n is an object or an array.
func (n *node) open() *node {
	if n == nil || n.text == nil {
		return n
	}
	var err error
	if bytes.HasPrefix(n.text, []byte("[")) {
		err = json.Unmarshal(n.text, &n.items)
	} else {
		err = json.Unmarshal(n.text, &n.fields)
	}
	if err != nil {
		return nil
	}
	if n.fields == nil && n.items == nil { // the library reads a copied null as an empty object
		return &node{fields: map[string]*node{}}
	}
	n.text = nil
	return n
}

func (n *node) get(key string) (*node, bool) {
	switch {
	case n == nil:
		return nil, false
	case n.fields != nil:
		return n.fields[key], true
	}
	i, ok := index(key, len(n.items))
	if !ok {
		return nil, false
	}
	return n.items[i], true
}

func (n *node) add(key string, value *node) bool {
	if n == nil || n.fields != nil {
		return n.replace(key, value)
	}
	if key == "-" {
		key = "-1"
	}
	i, ok := index(key, len(n.items)+1)
	if ok {
		n.items = slices.Insert(n.items, i, value)
	}
	return ok
}

func (n *node) replace(key string, value *node) bool {
	switch {
	case n == nil:
		return false
	case n.fields != nil:
		n.fields[key] = value
		return true
	}
	i, ok := index(key, len(n.items))
	if ok {
		n.items[i] = value
	}
	return ok
}

func (n *node) remove(key string) bool {
	switch {
	case n == nil:
		return false
	case n.fields != nil:
		_, found := n.fields[key]
		delete(n.fields, key)
		return found
	}
	i, ok := index(key, len(n.items))
	if ok {
		n.items = slices.Delete(n.items, i, i+1)
	}
	return ok
}

// index counts a negative key from the end.
func index(key string, length int) (i int, ok bool) {
	i, err := strconv.Atoi(key)
	if i < 0 {
		i += length
	}
	return i, err == nil && 0 <= i && i < length
}
