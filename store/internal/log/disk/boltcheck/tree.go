package boltcheck

import (
	"bytes"
	"fmt"
	"iter"
)

// Mapping is the memory-mapped pages of an open file, as one transaction sees them.
//
// Whatever the pages hold, each method of a Mapping, a [Tree] or a [WriteCheck] ends
// quickly. It faults if the file has been cut, and panics if a key or value lies
// outside its page, so the caller must recover, as it must around bbolt.
type Mapping struct {
	Data     []byte
	PageSize int
}

func (m Mapping) pageCount() uint64 {
	return uint64(len(m.Data) / m.PageSize)
}

// page returns a page, with those that it overflows into.
func (m Mapping) page(id uint64) (page, error) {
	count, size := m.pageCount(), uint64(m.PageSize)
	if id < metaPages || id >= count {
		return nil, outOfRange(id)
	}
	p := page(m.Data[id*size:])
	switch {
	case p.id() != id:
		return nil, wrongHeader(id, p)
	case p.overflow() >= count-id:
		return nil, outOfRange(id + p.overflow())
	}
	end := (1 + p.overflow()) * size
	return p[:end:end], nil
}

// Tree returns the tree whose root is the given page.
func (m Mapping) Tree(root uint64) (Tree, error) {
	p, err := m.page(root)
	if err != nil {
		return Tree{}, err
	}
	if err := checkKind(p, keyRange{}); err != nil {
		return Tree{}, fmt.Errorf("page %d %w", root, err)
	}
	return Tree{m, node{page: p}}, nil
}

// Tree reads one bucket, in place of bbolt's cursor, which follows a cycle until
// the stack or the heap is exhausted. Keys and values point into the mapping.
type Tree struct {
	mapping Mapping
	root    node
}

// node is a branch or a leaf, and its place in the tree.
type node struct {
	page
	keys  keyRange
	depth int
}

// child returns child i of a branch. It compares only the child's first and last
// keys with the range that the branch gives it. That rules out a page that belongs
// elsewhere, and the limit on depth rules out the cycles that are left.
func (t Tree) child(parent node, i int) (node, error) {
	id := parent.childID(i)
	p, err := t.mapping.page(id)
	if err != nil {
		return node{}, err
	}
	n := node{p, parent.childRange(i, parent.keys), parent.depth + 1}
	if n.depth == maxDepth {
		return node{}, tooDeep(id)
	}
	if err := checkKind(p, n.keys); err != nil {
		return node{}, fmt.Errorf("page %d %w", id, err)
	}
	if first := p.key(0); !bytes.Equal(first, n.keys.first) || !n.keys.endsAfter(first) || !n.keys.endsAfter(p.key(p.count()-1)) {
		return node{}, fmt.Errorf("page %d does not belong under page %d", id, parent.id())
	}
	return n, nil
}

// find returns the element with the key, or the zero element.
func (t Tree) find(key []byte) (_ element, err error) {
	n := t.root
	for n.flags() == branchPage {
		n, err = t.child(n, n.childFor(key))
		if err != nil {
			return element{}, err
		}
	}
	if i := n.search(key); i < n.count() && bytes.Equal(n.key(i), key) {
		return n.element(i), nil
	}
	return element{}, nil
}

// Get returns the value of key, or nil if there is none.
func (t Tree) Get(key []byte) ([]byte, error) {
	e, err := t.find(key)
	return e.value, err
}

// Bucket returns the tree of a bucket within t.
func (t Tree) Bucket(name []byte) (Tree, error) {
	e, err := t.find(name)
	if err != nil {
		return Tree{}, err
	}
	if !e.isBucket {
		return Tree{}, fmt.Errorf("the bucket %q is missing", name)
	}
	root, inline, err := parseBucket(e)
	if err != nil || inline != nil {
		return Tree{t.mapping, node{page: inline}}, err
	}
	return t.mapping.Tree(root)
}

// Entry is a key and its value.
type Entry struct {
	Key, Value []byte
}

// From yields in order the entries whose keys are at or after first. An error comes last.
func (t Tree) From(first []byte) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) { t.scan(t.root, first, yield) }
}

func (t Tree) scan(n node, first []byte, yield func(Entry, error) bool) (more bool) {
	if n.flags() == leafPage {
		for i := n.search(first); i < n.count(); i++ {
			if e := n.element(i); !yield(Entry{e.key, e.value}, nil) {
				return false
			}
		}
		return true
	}
	for i := n.childFor(first); i < n.count(); i++ {
		child, err := t.child(n, i)
		if err != nil {
			yield(Entry{}, err)
			return false
		}
		if !t.scan(child, first, yield) {
			return false
		}
		first = nil // all later keys are wanted, so no more searches
	}
	return true
}
