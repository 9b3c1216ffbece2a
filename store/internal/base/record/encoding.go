package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

const (
	opPut            = 1
	opDelete         = 2
	opPutWithLineage = 3 // from format 2 on
)

// AppendTo appends the encoding of r to b.
func (r *Record) AppendTo(b []byte) []byte {
	op := uint64(opPut)
	if r.Deleted {
		op = opDelete
	} else if r.Lineage != nil {
		op = opPutWithLineage
	}
	b = binary.AppendUvarint(b, op)
	b = appendSized(b, r.Key)
	b = binary.AppendUvarint(b, uint64(r.Rev))
	b = binary.AppendUvarint(b, uint64(r.PrevRev))
	b = binary.AppendVarint(b, r.Time)
	b = binary.AppendVarint(b, r.Expiry)
	b = appendSized(b, r.Value)
	if op == opPutWithLineage {
		b = binary.AppendUvarint(b, uint64(r.Lineage.CreateRev))
		b = binary.AppendUvarint(b, uint64(r.Lineage.Version))
		b = binary.AppendVarint(b, r.Lineage.Lease)
	}
	return b
}

// AppendTo appends the encoding of m to b.
func (m Meta) AppendTo(b []byte) []byte {
	b = appendSized(b, m.Key)
	b = binary.AppendVarint(b, 0) // format 1 has an expiry here, which no release has set
	return appendSized(b, m.Value)
}

// AppendTo appends the encoding of g to b.
func (g *Group) AppendTo(b []byte) []byte {
	const numbersPerRecord = 48
	size := 0
	for _, r := range g.Records {
		size += r.Size() + numbersPerRecord
	}
	b = slices.Grow(b, size) // growing step by step would leave four times an import's size in garbage
	b = binary.AppendUvarint(b, g.Seq)
	b = binary.AppendUvarint(b, uint64(g.Head))
	b = binary.AppendUvarint(b, uint64(g.Floor))
	b = binary.AppendUvarint(b, uint64(len(g.Records)))
	for _, r := range g.Records {
		b = r.AppendTo(b)
	}
	b = binary.AppendUvarint(b, uint64(len(g.Meta)))
	for _, m := range g.Meta {
		b = m.AppendTo(b)
	}
	return b
}

func appendSized[S string | []byte](b []byte, s S) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

// Decode is the inverse of [Record.AppendTo]. The result shares nothing with b.
func Decode(b []byte) (*Record, error) {
	d := decoder{rest: b}
	r := d.record()
	return r, d.end()
}

// HasPrefix reports whether the key of an encoded record has the prefix,
// without the cost of decoding it.
func HasPrefix(b []byte, prefix string) bool {
	d := decoder{rest: b}
	d.uvarint()
	key := d.sized()
	return len(key) >= len(prefix) && string(key[:len(prefix)]) == prefix
}

// DecodeMeta is the inverse of [Meta.AppendTo]. The result shares nothing with b.
func DecodeMeta(b []byte) (Meta, error) {
	d := decoder{rest: b}
	m := d.meta()
	return m, d.end()
}

// DecodeGroup is the inverse of [Group.AppendTo]. The result shares nothing with b.
func DecodeGroup(b []byte) (*Group, error) {
	d := decoder{rest: b}
	g := &Group{State: State{Seq: d.uvarint(), Head: d.revision(), Floor: d.revision()}}
	for n := d.uvarint(); n > 0 && d.err == nil; n-- {
		g.Records = append(g.Records, d.record())
	}
	for n := d.uvarint(); n > 0 && d.err == nil; n-- {
		g.Meta = append(g.Meta, d.meta())
	}
	return g, d.end()
}

var errTruncated = errors.New("the encoding ends too soon")

// decoder reads fields until the first error, and zeros after it.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) record() *Record {
	op := d.uvarint()
	r := &Record{
		Deleted: op == opDelete,
		Key:     string(d.sized()),
		Rev:     d.revision(),
		PrevRev: d.revision(),
		Time:    d.varint(),
		Expiry:  d.varint(),
		Value:   d.value(),
	}
	if op == opPutWithLineage {
		r.Lineage = &Lineage{CreateRev: d.revision(), Version: d.revision(), Lease: d.varint()}
	}
	switch {
	case op < opPut || op > opPutWithLineage:
		d.fail(fmt.Errorf("unknown operation %d", op))
	case r.PrevRev >= r.Rev, r.Deleted && r.PrevRev == 0:
		d.fail(fmt.Errorf("revision %d cannot replace revision %d", r.Rev, r.PrevRev))
	}
	return r
}

func (d *decoder) meta() Meta {
	key := string(d.sized())
	d.varint() // the unused expiry
	return Meta{Key: key, Value: d.value()}
}

func (d *decoder) uvarint() uint64 {
	v, n := binary.Uvarint(d.rest)
	d.skipNumber(n)
	return v
}

func (d *decoder) varint() int64 {
	v, n := binary.Varint(d.rest)
	d.skipNumber(n)
	return v
}

func (d *decoder) skipNumber(n int) {
	if n <= 0 {
		d.fail(errTruncated)
		return
	}
	d.rest = d.rest[n:]
}

func (d *decoder) revision() int64 {
	v := d.uvarint()
	if v > math.MaxInt64 {
		d.fail(fmt.Errorf("revision %d is out of range", v))
		return 0
	}
	return int64(v)
}

func (d *decoder) sized() []byte {
	n := d.uvarint()
	if n > uint64(len(d.rest)) {
		d.fail(errTruncated)
		return nil
	}
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) value() []byte {
	if b := d.sized(); len(b) > 0 {
		return bytes.Clone(b)
	}
	return nil
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.rest = nil
}

func (d *decoder) end() error {
	if len(d.rest) > 0 {
		d.fail(fmt.Errorf("%d bytes follow the encoding", len(d.rest)))
	}
	return d.err
}
