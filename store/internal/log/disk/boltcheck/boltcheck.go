// Package boltcheck checks the structure of a bbolt file without bbolt.
//
// bbolt trusts its pages. A cycle makes it loop or recurse until memory runs out,
// a wrong branch key hides records from a search, and a wrong freelist hands out
// pages that are in use. Tx.Check has the same trust, in a goroutine of its own.
package boltcheck

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// ErrFreelist marks a fault in the freelist, which only a writer uses. The rest of the file is intact.
var ErrFreelist = errors.New("its freelist is wrong")

// maxDepth is far more than any tree can reach, and bounds the recursion.
const maxDepth = 64

// Pages returns nil if the commit that bbolt would open is a well-formed tree
// that shares no page with the freelist. It reads each page in use once.
// pageSize is assumed if the first meta page is too damaged to tell.
func Pages(file io.ReaderAt, size, pageSize int64) error {
	m, err := newestMeta(file, pageSize)
	if err != nil {
		return err
	}
	if m.Pages > uint64(size)/uint64(m.PageSize) {
		return fmt.Errorf("it was cut from %d bytes to %d", m.Pages*uint64(m.PageSize), size)
	}
	w := walk{file: file, pageSize: int64(m.PageSize), claimed: make([]bool, m.Pages)}
	if err := w.tree(m.Root, keyRange{}, 0); err != nil {
		return err
	}
	if m.Freelist == noFreelist {
		return nil
	}
	if err := w.freelist(m.Freelist); err != nil {
		return fmt.Errorf("%w: %w", ErrFreelist, err)
	}
	return nil
}

type walk struct {
	file     io.ReaderAt
	pageSize int64
	claimed  []bool           // by page
	buffers  [maxDepth][]byte // by depth, as a child is read while its parent is in use
}

func (w *walk) claim(id uint64) error {
	switch {
	case id < metaPages || id >= uint64(len(w.claimed)):
		return fmt.Errorf("page %d is out of range", id)
	case w.claimed[id]:
		return fmt.Errorf("page %d is used twice", id)
	}
	w.claimed[id] = true
	return nil
}

// read claims and returns a page, with those that it overflows into.
func (w *walk) read(id uint64, depth int) (page, error) {
	if err := w.claim(id); err != nil {
		return nil, err
	}
	p, err := w.readSpan(id, 1, depth)
	if err != nil {
		return nil, err
	}
	if p.id() != id {
		return nil, fmt.Errorf("page %d has the header of page %d", id, p.id())
	}
	if p.overflow() == 0 {
		return p, nil
	}
	for i := range p.overflow() {
		if err := w.claim(id + 1 + i); err != nil {
			return nil, err
		}
	}
	return w.readSpan(id, 1+int64(p.overflow()), depth)
}

func (w *walk) readSpan(id uint64, pages int64, depth int) (page, error) {
	size := pages * w.pageSize
	if int64(len(w.buffers[depth])) < size {
		w.buffers[depth] = make([]byte, size)
	}
	p := w.buffers[depth][:size]
	_, err := w.file.ReadAt(p, int64(id)*w.pageSize)
	return p, err
}

// keyRange is what a branch records about a child: its exact first key, which bbolt
// relies on when it writes, and an exclusive upper bound. Nil means no bound.
type keyRange struct {
	first, limit []byte
}

func (w *walk) tree(id uint64, keys keyRange, depth int) error {
	if depth == maxDepth {
		return fmt.Errorf("page %d is %d levels deep", id, depth)
	}
	p, err := w.read(id, depth)
	if err != nil {
		return err
	}
	if err := checkNode(p, keys); err != nil {
		return fmt.Errorf("page %d %w", id, err)
	}
	for i := range p.count() {
		switch e := p.element(i); {
		case p.flags() == branchPage:
			below := keyRange{e.key, keys.limit}
			if i+1 < p.count() {
				below.limit = p.element(i + 1).key
			}
			err = w.tree(e.child, below, depth+1)
		case e.isBucket:
			err = w.bucket(e, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkNode checks a branch or a leaf by itself.
func checkNode(p page, keys keyRange) error {
	switch {
	case p.flags() != branchPage && p.flags() != leafPage:
		return errors.New("is neither a branch nor a leaf")
	case p.count() == 0 && (p.flags() == branchPage || keys.first != nil):
		return errors.New("is empty")
	case !p.isPacked():
		return errors.New("has an element out of place")
	}
	var previous []byte
	for i := range p.count() {
		key := p.element(i).key
		if i == 0 && keys.first != nil && !bytes.Equal(key, keys.first) ||
			bytes.Compare(key, previous) <= 0 ||
			keys.limit != nil && bytes.Compare(key, keys.limit) >= 0 {
			return errors.New("has a key out of order")
		}
		previous = key
	}
	return nil
}

// bucket checks the value of a bucket: the number of its root page, or 0 and then a leaf.
func (w *walk) bucket(e element, depth int) error {
	if len(e.value) >= bucketHeaderSize {
		if root := byteOrder.Uint64(e.value); root != 0 {
			return w.tree(root, keyRange{}, depth)
		}
		if inline := page(e.value[bucketHeaderSize:]); isInlineLeaf(inline) {
			return nil
		}
	}
	return fmt.Errorf("the bucket %.64q is malformed", e.key)
}

// isInlineLeaf requires page number 0, as bbolt would free any other.
func isInlineLeaf(p page) bool {
	if len(p) < headerSize || p.id() != 0 || p.flags() != leafPage || checkNode(p, keyRange{}) != nil {
		return false
	}
	for i := range p.count() {
		if p.element(i).isBucket {
			return false
		}
	}
	return true
}

// freelist allows a page that is neither free nor in use, which only wastes space.
func (w *walk) freelist(id uint64) error {
	p, err := w.read(id, 0)
	if err != nil {
		return err
	}
	free, ok := p.freePages()
	if !ok {
		return fmt.Errorf("page %d is not a freelist", id)
	}
	for id := range free {
		if err := w.claim(id); err != nil {
			return err
		}
	}
	return nil
}
