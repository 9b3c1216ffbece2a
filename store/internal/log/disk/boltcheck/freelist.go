package boltcheck

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
)

// CheckFreelistHeader checks what a commit trusts when it frees the old freelist's pages.
func (m Mapping) CheckFreelistHeader() error {
	_, err := m.freelist()
	return err
}

// Run is some consecutive pages.
type Run struct {
	First, Pages int64
}

// FreeRuns returns the free pages of the newest commit, in order. No commit may be under way.
func (m Mapping) FreeRuns() (runs []Run, err error) {
	free, err := m.freelist()
	if err != nil {
		return nil, err
	}
	next := uint64(metaPages)
	for id := range free {
		switch {
		case id < next || id >= m.pageCount():
			return nil, fmt.Errorf("%w: %w", ErrFreelist, outOfRange(id))
		case id == next && len(runs) > 0:
			runs[len(runs)-1].Pages++
		default:
			runs = append(runs, Run{int64(id), 1})
		}
		next = id + 1
	}
	return runs, nil
}

func (m Mapping) freelist() (iter.Seq[uint64], error) {
	newest, err := newestMeta(bytes.NewReader(m.Data), int64(m.PageSize))
	if err != nil || newest.Freelist == noFreelist {
		return slices.Values([]uint64(nil)), err
	}
	p, err := m.page(newest.Freelist)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrFreelist, err)
	}
	free, ok := p.freePages()
	if !ok {
		return nil, fmt.Errorf("%w: %w", ErrFreelist, notAFreelist(newest.Freelist))
	}
	return free, nil
}
