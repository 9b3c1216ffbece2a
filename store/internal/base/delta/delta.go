// Package delta stores bytes as their small differences from other bytes.
package delta

import (
	"bytes"
	"encoding/binary"
)

const (
	// probeBytes is how much must be equal for a copy to be worth its offsets.
	probeBytes = 24
	// maxLiteralBytes is how much may differ in all. It bounds the search too.
	maxLiteralBytes = 512
	maxCopies       = 8
)

// Delta is a series of steps, each of which is literal bytes and then a range of the base.
// A step is the length of the literal, the literal, and the range's start and length, as uvarints.
type Delta []byte

// Of returns the delta that makes target of base, or nil if the two differ much.
// It finds only what they have in the same order.
func Of(base, target []byte) Delta {
	var d Delta
	literalStart, literalBytes, searchFrom := 0, 0, 0
	for at, copies := 0, 0; at+probeBytes <= len(target) && copies < maxCopies; {
		if literalBytes+at-literalStart > maxLiteralBytes {
			return nil
		}
		found := bytes.Index(base[searchFrom:], target[at:at+probeBytes])
		if found < 0 {
			at += probeBytes
			continue
		}
		from := searchFrom + found
		for at > literalStart && from > searchFrom && target[at-1] == base[from-1] {
			at, from = at-1, from-1
		}
		length := commonPrefix(base[from:], target[at:])
		d = d.appendStep(target[literalStart:at], from, length)
		literalBytes += at - literalStart
		at += length
		literalStart, searchFrom, copies = at, from+length, copies+1
	}
	if literalBytes+len(target)-literalStart > maxLiteralBytes {
		return nil
	}
	return bytes.Clone(d.appendStep(target[literalStart:], 0, 0)) // with no spare capacity
}

func commonPrefix(a, b []byte) (n int) {
	const block = 64
	limit := min(len(a), len(b))
	for n+block <= limit && bytes.Equal(a[n:n+block], b[n:n+block]) {
		n += block
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}

func (d Delta) appendStep(literal []byte, from, length int) Delta {
	d = append(binary.AppendUvarint(d, uint64(len(literal))), literal...)
	return binary.AppendUvarint(binary.AppendUvarint(d, uint64(from)), uint64(length))
}

// AppendTo appends the target to out. The base must be the one that d was made from.
func (d Delta) AppendTo(out, base []byte) []byte {
	next := func() uint64 {
		value, size := binary.Uvarint(d)
		d = d[size:]
		return value
	}
	for len(d) > 0 {
		literal := next()
		out, d = append(out, d[:literal]...), d[literal:]
		from := next()
		out = append(out, base[from:from+next()]...)
	}
	return out
}
