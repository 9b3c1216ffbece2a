package boltcheck

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
	"sort"
)

// bbolt writes its structures as they lie in memory.
var byteOrder = binary.NativeEndian

const (
	headerSize       = 16
	elementSize      = 16
	bucketHeaderSize = 16

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10

	bucketElement = 0x01
)

// page is a header, a table of elements, and then their keys and values.
type page []byte

func (p page) id() uint64       { return byteOrder.Uint64(p) }
func (p page) flags() uint16    { return byteOrder.Uint16(p[8:]) }
func (p page) count() int       { return int(byteOrder.Uint16(p[10:])) }
func (p page) overflow() uint64 { return uint64(byteOrder.Uint32(p[12:])) }

// element is a key and, in a leaf, its value.
type element struct {
	key, value []byte
	isBucket   bool
}

// extent returns where in p the key of element i begins, and where it and the value end.
func (p page) extent(i int) (start, keyEnd, end int64) {
	at := headerSize + i*elementSize
	field := func(n int) int64 { return int64(byteOrder.Uint32(p[at+4*n:])) }
	if p.flags() == branchPage { // position, key size, child
		start = int64(at) + field(0)
		return start, start + field(1), start + field(1)
	}
	start = int64(at) + field(1) // flags, position, key size, value size
	return start, start + field(2), start + field(2) + field(3)
}

// isPacked reports whether the keys and values follow the table, and each other, within p.
func (p page) isPacked() bool {
	next := int64(headerSize + p.count()*elementSize)
	for i := 0; i < p.count() && next <= int64(len(p)); i++ {
		start, _, end := p.extent(i)
		if start != next {
			return false
		}
		next = end
	}
	return next <= int64(len(p))
}

// element is for a page that is packed, as are the methods that return keys.
func (p page) element(i int) element {
	start, keyEnd, end := p.extent(i)
	isBucket := p.flags() == leafPage && byteOrder.Uint32(p[headerSize+i*elementSize:])&bucketElement != 0
	return element{p[start:keyEnd], p[keyEnd:end], isBucket}
}

func (p page) key(i int) []byte {
	start, keyEnd, _ := p.extent(i)
	return p[start:keyEnd]
}

func (p page) childID(i int) uint64 {
	return byteOrder.Uint64(p[headerSize+i*elementSize+8:])
}

// search returns the index of the first key at or after key, or the count if there is none.
func (p page) search(key []byte) int {
	return sort.Search(p.count(), func(i int) bool { return bytes.Compare(p.key(i), key) >= 0 })
}

// childFor returns the index of the child of a branch in which key belongs.
func (p page) childFor(key []byte) int {
	after := sort.Search(p.count(), func(i int) bool { return bytes.Compare(p.key(i), key) > 0 })
	return max(after-1, 0)
}

// freePages returns the content of a freelist, and whether p is one.
func (p page) freePages() (iter.Seq[uint64], bool) {
	const idSize, countFollows = 8, 0xFFFF
	count, ids := uint64(p.count()), p[headerSize:]
	if count == countFollows {
		count, ids = byteOrder.Uint64(ids), ids[idSize:]
	}
	return func(yield func(uint64) bool) {
		for id := range slices.Chunk(ids[:count*idSize], idSize) {
			if !yield(byteOrder.Uint64(id)) {
				return
			}
		}
	}, p.flags() == freelistPage && count <= uint64(len(ids)/idSize)
}
