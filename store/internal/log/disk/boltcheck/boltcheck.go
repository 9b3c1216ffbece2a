// Package boltcheck checks the structure of a bbolt file without bbolt.
//
// bbolt trusts its pages. A cycle makes it loop or recurse until memory runs out,
// a wrong branch key hides records from a search, and a wrong freelist hands out
// pages that are in use. Tx.Check has the same trust, in a goroutine of its own.
//
// [Pages] checks a whole file before it is opened. While it is open, a [Tree] reads
// it safely, and a [WriteCheck] checks the pages that a write is about to use.
package boltcheck

import (
	"errors"
	"fmt"
	"io"
)

// ErrFreelist marks a fault in the freelist, which only a writer uses. The rest of the file is intact.
var ErrFreelist = errors.New("its freelist is wrong")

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
	w := walk{file: file, pageSize: int64(m.PageSize), claimed: make(claimedPages, m.Pages)}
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
	claimed  claimedPages
	buffers  [maxDepth][]byte // by depth, as a child is read while its parent is in use
}

// read claims and returns a page, with those that it overflows into.
func (w *walk) read(id uint64, depth int) (page, error) {
	if err := w.claimed.claim(id); err != nil {
		return nil, err
	}
	p, err := w.readSpan(id, 1, depth)
	if err != nil {
		return nil, err
	}
	if p.id() != id {
		return nil, wrongHeader(id, p)
	}
	if p.overflow() == 0 {
		return p, nil
	}
	for i := range p.overflow() {
		if err := w.claimed.claim(id + 1 + i); err != nil {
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

func (w *walk) tree(id uint64, keys keyRange, depth int) error {
	if depth == maxDepth {
		return tooDeep(id)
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
			err = w.tree(p.childID(i), p.childRange(i, keys), depth+1)
		case e.isBucket:
			err = w.bucket(e, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) bucket(e element, depth int) error {
	root, inline, err := parseBucket(e)
	if err != nil || inline != nil {
		return err
	}
	return w.tree(root, keyRange{}, depth)
}

// freelist allows a page that is neither free nor in use, which only wastes space.
func (w *walk) freelist(id uint64) error {
	p, err := w.read(id, 0)
	if err != nil {
		return err
	}
	free, ok := p.freePages()
	if !ok {
		return notAFreelist(id)
	}
	for id := range free {
		if err := w.claimed.claim(id); err != nil {
			return err
		}
	}
	return nil
}
