package proof_test

import (
	"encoding/binary"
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
	a := layout{content: s.files[boltName]}
	db, err := bolt.Open(s.install(t, s.files).path(boltName), 0, &bolt.Options{ReadOnly: true, PreLoadFreelist: true})
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.View(func(tx *bolt.Tx) error {
		const freelistOffset = 48
		a.root, a.branch = uint64(tx.Cursor().Bucket().Root()), uint64(tx.Bucket([]byte("records")).Root())
		a.freelist = binary.NativeEndian.Uint64(a.content[tx.ID()%2*pageSize+freelistOffset:])

		branch, err := tx.Page(int(a.branch))
		require.Equal(t, "branch", branch.Type)
		return err
	}))
	require.Greater(t, binary.NativeEndian.Uint16(a.content[at(a.freelist, countOffset):]), uint16(1))
	return a
}

func at(page uint64, offset int) int {
	return int(page)*pageSize + offset
}

func (a layout) childAt(i int) int {
	return at(a.branch, elementsOffset+i*elementSize+childOffset)
}

func (a layout) child(i int) uint64 {
	return binary.NativeEndian.Uint64(a.content[a.childAt(i):])
}

func (a layout) keyAt(i int) int {
	element := at(a.branch, elementsOffset+i*elementSize)
	return element + int(binary.NativeEndian.Uint32(a.content[element:]))
}

func set[N uint16 | uint32 | uint64](offset int, n N) damage {
	return func(content []byte) []byte {
		_, _ = binary.Encode(content[offset:], binary.NativeEndian, n) // the offset is within a page
		return content
	}
}

func (a layout) treeFaults() map[string]damage {
	return map[string]damage{
		"a branch that is its own child":     set(a.childAt(0), a.branch),
		"a later child that is the branch":   set(a.childAt(1), a.branch),
		"a child that is the root":           set(a.childAt(1), a.root),
		"a child that is its sibling":        set(a.childAt(1), a.child(0)),
		"a child that is the freelist":       set(a.childAt(1), a.freelist),
		"a child that is a meta page":        set(a.childAt(1), uint64(1)),
		"a child beyond the file":            set(a.childAt(1), uint64(1)<<40),
		"a branch key that is too high":      flip(a.keyAt(1)+5, 1),
		"a branch key that is off by one":    flip(a.keyAt(1)+7, 1),
		"a branch with no children":          set(at(a.branch, countOffset), uint16(0)),
		"a leaf with too many elements":      set(at(a.child(0), countOffset), uint16(0xFFFF)),
		"a page that overflows without end":  set(at(a.branch, overflowOffset), uint32(1)<<31),
		"a leaf that calls itself a sibling": set(at(a.child(0), 0), a.child(1)),
	}
}

func (a layout) freelistFaults() map[string]damage {
	first := at(a.freelist, elementsOffset)
	return map[string]damage{
		"zeroed":                     zero(at(a.freelist, 0), pageSize),
		"with a leaf in use":         set(first, a.child(0)),
		"with itself":                set(first, a.freelist),
		"with a meta page":           set(first, uint64(1)),
		"with a page twice":          set(first, binary.NativeEndian.Uint64(a.content[first+8:])),
		"with a page beyond the end": set(first, uint64(1)<<40),
		"that calls itself a leaf":   set(at(a.freelist, 0), a.child(0)),
		"that overflows":             set(at(a.freelist, overflowOffset), uint32(1)<<31),
		"of endless length": func(content []byte) []byte {
			return set(first, uint64(1)<<40)(set(at(a.freelist, countOffset), uint16(0xFFFF))(content))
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
