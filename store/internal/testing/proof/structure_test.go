package proof_test

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/logbook/logbook/store"
)

// Offsets in a bbolt page. A branch's elements are a position, a key size and a child.
const (
	countOffset    = 10
	overflowOffset = 12
	elementsOffset = 16
	elementSize    = 16
	childOffset    = 8
)

// layout is where things are in a sample's bbolt file, by page number.
type layout struct {
	content                []byte
	root, branch, freelist uint64
}

func readLayout(t *testing.T, s sampleDB) layout {
	t.Helper()
	l := layout{content: s.files[boltName]}
	db, err := bolt.Open(s.install(t, s.files).path(boltName), 0, &bolt.Options{ReadOnly: true, PreLoadFreelist: true})
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.View(func(tx *bolt.Tx) error {
		const freelistOffset = 48
		l.root, l.branch = uint64(tx.Cursor().Bucket().Root()), uint64(tx.Bucket([]byte("records")).Root())
		l.freelist = binary.NativeEndian.Uint64(l.content[tx.ID()%2*pageSize+freelistOffset:])

		branch, err := tx.Page(int(l.branch))
		require.Equal(t, "branch", branch.Type)
		return err
	}))
	require.Greater(t, binary.NativeEndian.Uint16(l.content[at(l.freelist, countOffset):]), uint16(1))
	return l
}

func at(page uint64, offset int) int {
	return int(page)*pageSize + offset
}

func (l layout) childAt(i int) int {
	return at(l.branch, elementsOffset+i*elementSize+childOffset)
}

func (l layout) child(i int) uint64 {
	return binary.NativeEndian.Uint64(l.content[l.childAt(i):])
}

func (l layout) keyAt(i int) int {
	element := at(l.branch, elementsOffset+i*elementSize)
	return element + int(binary.NativeEndian.Uint32(l.content[element:]))
}

func set[N uint16 | uint32 | uint64](offset int, n N) damage {
	return func(content []byte) []byte {
		_, _ = binary.Encode(content[offset:], binary.NativeEndian, n) // the offset is within a page
		return content
	}
}

func (l layout) treeFaults() map[string]damage {
	return map[string]damage{
		"a branch that is its own child":     set(l.childAt(0), l.branch),
		"a later child that is the branch":   set(l.childAt(1), l.branch),
		"a child that is the root":           set(l.childAt(1), l.root),
		"a child that is its sibling":        set(l.childAt(1), l.child(0)),
		"a child that is the freelist":       set(l.childAt(1), l.freelist),
		"a child that is a meta page":        set(l.childAt(1), uint64(1)),
		"a child beyond the file":            set(l.childAt(1), uint64(1)<<40),
		"a branch key that is too high":      flip(l.keyAt(1)+5, 1),
		"a branch key that is off by one":    flip(l.keyAt(1)+7, 1),
		"a branch with no children":          set(at(l.branch, countOffset), uint16(0)),
		"a leaf with too many elements":      set(at(l.child(0), countOffset), uint16(0xFFFF)),
		"a page that overflows without end":  set(at(l.branch, overflowOffset), uint32(1)<<31),
		"a leaf that calls itself a sibling": set(at(l.child(0), 0), l.child(1)),
	}
}

func (l layout) freelistFaults() map[string]damage {
	first := at(l.freelist, elementsOffset)
	return map[string]damage{
		"zeroed":                     zero(at(l.freelist, 0), pageSize),
		"with a leaf in use":         set(first, l.child(0)),
		"with itself":                set(first, l.freelist),
		"with a meta page":           set(first, uint64(1)),
		"with a page twice":          set(first, binary.NativeEndian.Uint64(l.content[first+8:])),
		"with a page beyond the end": set(first, uint64(1)<<40),
		"that calls itself a leaf":   set(at(l.freelist, 0), l.child(0)),
		"that overflows":             set(at(l.freelist, overflowOffset), uint32(1)<<31),
		"of endless length": func(content []byte) []byte {
			return set(first, uint64(1)<<40)(set(at(l.freelist, countOffset), uint16(0xFFFF))(content))
		},
	}
}

func TestABrokenTreeIsRefused(t *testing.T) {
	t.Parallel()
	s, _ := newSampleDBs(t)
	for what, d := range readLayout(t, s).treeFaults() {
		t.Run(what, func(t *testing.T) {
			reading, writing := s.checkDamage(t, boltName, d, what)
			require.Error(t, reading)
			require.Error(t, writing)
		})
	}
}

// Package boltfile tests each kind of call. This is what a user of the store sees.
func TestACycleInAnOpenBoltFileIsDamageAndCloseReturns(t *testing.T) {
	t.Parallel()
	_, s := newSampleDBs(t)
	pages, ctx := readLayout(t, s), t.Context()
	for name, use := range map[string]func(database) error{
		"a read of history": func(db database) error { return s.expected.clone().verify(ctx, db) },
		"a compaction":      func(db database) error { return db.Compact(ctx, db.Stats().Revision.String()) },
		"a checkpoint":      func(db database) error { return db.runSteps(ctx, 100, s.expected.clone()) },
		"a backup":          func(db database) error { return db.Backup(ctx, t.TempDir()) },
		"a close":           func(db database) error { return errors.Join(db.runSteps(ctx, 1, s.expected.clone()), db.Close()) },
	} {
		db := s.install(t, s.files).mustOpen(t)
		s.overwriteBoltFile(t, func(content []byte) []byte {
			for i := range int(binary.NativeEndian.Uint16(content[at(pages.branch, countOffset):])) {
				set(pages.childAt(i), pages.branch)(content)
			}
			return content
		})
		err := use(db)
		require.ErrorIs(t, err, store.ErrDamaged, name)
		require.ErrorContains(t, err, s.path(boltName), name)
		require.NoError(t, db.Close(), name)
	}
}

func TestAWrongFreelistStopsAWriterAndNoReader(t *testing.T) {
	t.Parallel()
	s, _ := newSampleDBs(t)
	for what, d := range readLayout(t, s).freelistFaults() {
		t.Run(what, func(t *testing.T) {
			reading, writing := s.checkDamage(t, boltName, d, "a freelist "+what)
			require.NoError(t, reading)
			require.ErrorContains(t, writing, "freelist")
			require.ErrorContains(t, store.Check(t.Context(), s.dir), "freelist")
		})
	}
}

// Another program can leave the file with no freelist. bbolt then walks the tree
// for one, in a goroutine where a panic would end the process.
func TestABrokenTreeIsRefusedBeforeBboltWalksIt(t *testing.T) {
	t.Parallel()
	s, _ := newSampleDBs(t)
	faults := readLayout(t, s).treeFaults()
	db, err := bolt.Open(s.path(boltName), 0, &bolt.Options{NoFreelistSync: true})
	require.NoError(t, err)
	require.NoError(t, db.Update(func(*bolt.Tx) error { return nil }))
	require.NoError(t, db.Close())
	s.files = s.readFiles(t)

	for what, d := range faults {
		_, err := s.checkDamage(t, boltName, d, what)
		require.Error(t, err)
	}
	require.NoError(t, s.expected.reopenAndWrite(t.Context(), s.install(t, s.files), 14))
}
