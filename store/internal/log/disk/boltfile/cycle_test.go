package boltfile

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
)

// The sample file has small pages, so that its records make a tree of three levels.
const (
	samplePageSize = 1024
	sampleHead     = 1000
)

func newGroup(first, last int64, valueSize int) *record.Group {
	g := &record.Group{State: record.State{Seq: uint64(last), Head: last, Floor: 1}}
	for rev := first; rev <= last; rev++ {
		g.Records = append(g.Records, &record.Record{Rev: rev, Key: "/a", Value: make([]byte, valueSize)})
	}
	return g
}

func revisions(first, last int64) (revs []int64) {
	for rev := first; rev <= last; rev++ {
		revs = append(revs, rev)
	}
	return revs
}

func writeSample(t *testing.T) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "logbook.db")
	db, err := bolt.Open(path, 0o600, &bolt.Options{PageSize: samplePageSize})
	require.NoError(t, err)
	require.NoError(t, db.Close())
	_, err = Create(path)
	require.NoError(t, err)
	f, err := Open(path, ReadWrite)
	require.NoError(t, err)
	g := newGroup(2, sampleHead, 60)
	for i := range 100 {
		g.Meta = append(g.Meta, record.Meta{Key: fmt.Sprintf("entry %03d", i), Value: make([]byte, 60)})
	}
	require.NoError(t, f.Commit([]*record.Group{g}, nil))
	require.NoError(t, f.Close())
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

// sample is an open file whose pages a test overwrites.
type sample struct {
	*File
	t                          *testing.T
	content                    []byte // as it was opened
	top, recordsRoot, metaRoot uint64
}

func openSample(t *testing.T, content []byte) sample {
	t.Helper()
	path := filepath.Join(t.TempDir(), "logbook.db")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	f, err := Open(path, ReadWrite)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.Close()) })
	s := sample{File: f, t: t, content: content}
	require.NoError(t, f.db.View(func(tx *bolt.Tx) error {
		require.Equal(t, 3, tx.Bucket(recordsBucket).Stats().Depth)
		s.top = uint64(tx.Cursor().Bucket().Root())
		s.recordsRoot, s.metaRoot = uint64(tx.Bucket(recordsBucket).Root()), uint64(tx.Bucket(metaBucket).Root())
		return nil
	}))
	return s
}

// A page has its flags, its count and its overflow at these offsets, and then its
// elements. That of a branch is the position of its key, the key's size and a child.
const flagsOffset, countOffset, overflowOffset, elementsOffset, elementSize, childOffset = 8, 10, 12, 16, 16, 8

func (s sample) overwrite(page uint64, offset int, data []byte) {
	_, err := s.osFile.WriteAt(data, int64(page)*samplePageSize+int64(offset))
	require.NoError(s.t, err)
}

func (s sample) count(page uint64) int {
	return int(binary.NativeEndian.Uint16(s.content[page*samplePageSize+countOffset:]))
}

func (s sample) element(branch uint64, i int) []byte {
	return s.content[int(branch)*samplePageSize+elementsOffset+i*elementSize:]
}

func (s sample) child(branch uint64, i int) uint64 {
	return binary.NativeEndian.Uint64(s.element(branch, i)[childOffset:])
}

// rev returns the first revision under child i.
func (s sample) rev(branch uint64, i int) int64 {
	e := s.element(branch, i)
	return int64(byteOrder.Uint64(e[binary.NativeEndian.Uint32(e):]))
}

func (s sample) setChild(branch uint64, i int, child uint64) {
	s.overwrite(branch, elementsOffset+i*elementSize+childOffset, binary.NativeEndian.AppendUint64(nil, child))
}

// makeLoop turns a page into a branch whose one child, under the key, is itself.
func (s sample) makeLoop(page uint64, key []byte) {
	const branchFlag = 1
	order := binary.NativeEndian
	header := order.AppendUint32(order.AppendUint16(order.AppendUint16(nil, branchFlag), 1), 0)
	element := order.AppendUint64(order.AppendUint32(order.AppendUint32(nil, elementSize), uint32(len(key))), page)
	s.overwrite(page, flagsOffset, append(append(header, element...), key...))
}

func (s sample) requireDamaged(err error, call string) {
	s.t.Helper()
	require.ErrorIs(s.t, err, errs.ErrDamaged, call)
	require.ErrorContains(s.t, err, s.path, call)
	require.NotErrorIs(s.t, err, ErrRolledBack, call)
}

func (s sample) requireNothingWritten(commit func() error) {
	s.t.Helper()
	before, err := os.ReadFile(s.path)
	require.NoError(s.t, err)
	s.requireDamaged(commit(), "commit")
	after, err := os.ReadFile(s.path)
	require.NoError(s.t, err)
	require.Equal(s.t, before, after, "a commit that found damage wrote to the file")
}

var ignoreAll = record.Visitor{Record: func(*record.Record) {}, Meta: func(record.Meta) {}}

// Each cycle is on the path to the newest record, which every kind of call then takes.
func TestACycleInAnOpenFileIsDamageToEveryCall(t *testing.T) {
	content := writeSample(t)
	for name, damage := range map[string]func(s sample, root, branch uint64){
		"the root is its own child":    func(s sample, root, _ uint64) { s.setChild(root, s.count(root)-1, root) },
		"a branch is its own child":    func(s sample, _, branch uint64) { s.setChild(branch, s.count(branch)-1, branch) },
		"the root is a branch's child": func(s sample, root, branch uint64) { s.setChild(branch, s.count(branch)-1, root) },
		"the list of buckets loops":    func(s sample, _, _ uint64) { s.makeLoop(s.top, metaBucket) },
		"a leaf loops, with the key that its parent expects": func(s sample, _, branch uint64) {
			last := s.count(branch) - 1
			s.makeLoop(s.child(branch, last), revKey(s.rev(branch, last)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := openSample(t, content)
			damage(s, s.recordsRoot, s.child(s.recordsRoot, s.count(s.recordsRoot)-1))

			s.requireDamaged(s.Read([]int64{sampleHead}, make([]*record.Record, 1)), "read")
			for _, after := range []int64{sampleHead - 1, 1} { // by a search, and by a scan that runs into it
				_, err := s.History(record.Span{After: after, Through: sampleHead, Prefix: "/none"})
				s.requireDamaged(err, "history")
			}
			s.requireDamaged(s.Load(ignoreAll), "load")
			s.requireNothingWritten(func() error { return s.Commit([]*record.Group{newGroup(sampleHead+1, sampleHead+1, 1)}, nil) })
			s.requireNothingWritten(func() error { return s.Commit(nil, []int64{sampleHead}) })
		})
	}
}

func TestACycleAmongTheMetadataOfAnOpenFileIsDamage(t *testing.T) {
	s := openSample(t, writeSample(t))
	s.setChild(s.metaRoot, 0, s.metaRoot)

	s.requireDamaged(s.Load(ignoreAll), "load")
	for _, value := range []string{"replaced", ""} {
		g := &record.Group{State: s.State(), Meta: []record.Meta{{Key: "entry 000", Value: []byte(value)}}}
		s.requireNothingWritten(func() error { return s.Commit([]*record.Group{g}, nil) })
	}
}

// A discard leaves pages so small that bbolt merges them with pages that no search has visited.
func TestADiscardFindsACycleInThePagesThatItWouldMerge(t *testing.T) {
	content := writeSample(t)
	for name, damage := range map[string]func(s sample, first, second uint64) (discard []int64){
		"the leaf before": func(s sample, first, _ uint64) []int64 {
			s.setChild(first, 2, first)
			return revisions(s.rev(first, 3)+1, s.rev(first, 4)-1)
		},
		"the leaf after": func(s sample, first, _ uint64) []int64 {
			s.makeLoop(s.child(first, 1), revKey(s.rev(first, 1)))
			return revisions(s.rev(first, 0)+1, s.rev(first, 1)-1)
		},
		"the next branch": func(s sample, first, second uint64) []int64 {
			s.setChild(second, 5, first)
			return revisions(s.rev(first, 1), s.rev(first, s.count(first)-2)-1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := openSample(t, content)
			discard := damage(s, s.child(s.recordsRoot, 0), s.child(s.recordsRoot, 1))
			require.NoError(t, s.Read(discard, make([]*record.Record, len(discard))), "the records themselves are readable")
			s.requireNothingWritten(func() error { return s.Commit(nil, discard) })
		})
	}
}

// bbolt would free each of the two billion pages, one at a time.
func TestAnEndlessOverflowInAnOpenFileIsDamage(t *testing.T) {
	content := writeSample(t)
	for name, page := range map[string]func(sample) uint64{
		"a branch": func(s sample) uint64 { return s.recordsRoot },
		"the freelist": func(s sample) uint64 {
			const freelistField, txIDField = 48, 64
			newest := s.content
			if other := s.content[samplePageSize:]; binary.NativeEndian.Uint64(other[txIDField:]) > binary.NativeEndian.Uint64(newest[txIDField:]) {
				newest = other
			}
			return binary.NativeEndian.Uint64(newest[freelistField:])
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := openSample(t, content)
			s.overwrite(page(s), overflowOffset, binary.NativeEndian.AppendUint32(nil, 1<<31))
			err := s.Commit([]*record.Group{newGroup(sampleHead+1, sampleHead+1, 1)}, nil)
			s.requireDamaged(err, "commit")
			assert.ErrorContains(t, err, "out of range")
		})
	}
}
