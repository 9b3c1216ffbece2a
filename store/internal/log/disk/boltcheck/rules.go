package boltcheck

import (
	"bytes"
	"errors"
	"fmt"
)

// maxDepth is far more than any tree can reach, and bounds the recursion.
const maxDepth = 64

func outOfRange(id uint64) error   { return fmt.Errorf("page %d is out of range", id) }
func tooDeep(id uint64) error      { return fmt.Errorf("page %d is %d levels deep", id, maxDepth) }
func notAFreelist(id uint64) error { return fmt.Errorf("page %d is not a freelist", id) }

func wrongHeader(id uint64, p page) error {
	return fmt.Errorf("page %d has the header of page %d", id, p.id())
}

// claimedPages says, by page number, which pages have been reached.
type claimedPages []bool

func (c claimedPages) claim(id uint64) error {
	switch {
	case id < metaPages || id >= uint64(len(c)):
		return outOfRange(id)
	case c[id]:
		return fmt.Errorf("page %d is used twice", id)
	}
	c[id] = true
	return nil
}

// keyRange is what a branch records about a child: its exact first key, which bbolt
// relies on when it writes, and an exclusive upper bound. Nil means no bound.
type keyRange struct {
	first, limit []byte
}

func (r keyRange) endsAfter(key []byte) bool {
	return r.limit == nil || bytes.Compare(key, r.limit) < 0
}

func (r keyRange) contains(key []byte) bool {
	return bytes.Compare(key, r.first) >= 0 && r.endsAfter(key)
}

// childRange returns the range of child i of a branch whose own range is keys.
func (p page) childRange(i int, keys keyRange) keyRange {
	if i+1 < p.count() {
		return keyRange{p.key(i), p.key(i + 1)}
	}
	return keyRange{p.key(i), keys.limit}
}

// checkKind checks the header of a branch or a leaf. Only a leaf at the root may be empty.
func checkKind(p page, keys keyRange) error {
	switch {
	case p.flags() != branchPage && p.flags() != leafPage:
		return errors.New("is neither a branch nor a leaf")
	case p.count() == 0 && (p.flags() == branchPage || keys.first != nil):
		return errors.New("is empty")
	}
	return nil
}

// checkNode checks all of a branch or a leaf, but not its children.
func checkNode(p page, keys keyRange) error {
	if err := checkKind(p, keys); err != nil {
		return err
	}
	if !p.isPacked() {
		return errors.New("has an element out of place")
	}
	var previous []byte
	for i := range p.count() {
		key := p.key(i)
		if i == 0 && keys.first != nil && !bytes.Equal(key, keys.first) || bytes.Compare(key, previous) <= 0 || !keys.endsAfter(key) {
			return errors.New("has a key out of order")
		}
		previous = key
	}
	return nil
}

// parseBucket reads the value of a bucket: the number of its root page, or 0 and then a leaf.
func parseBucket(e element) (root uint64, inline page, err error) {
	if len(e.value) >= bucketHeaderSize {
		if root := byteOrder.Uint64(e.value); root != 0 {
			return root, nil, nil
		}
		if inline := page(e.value[bucketHeaderSize:]); isInlineLeaf(inline) {
			return 0, inline, nil
		}
	}
	return 0, nil, fmt.Errorf("the bucket %.64q is malformed", e.key)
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
