package disk_test

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/logbook/logbook/store/internal/base/errs"
)

// In a crash image of 13 groups, the bbolt file has groups 1 to 10, one segment has
// 6 to 10, and the other 11 to 13. Group g has revisions 2g and 2g+1.
const imageGroups = 13

var dataFiles = []string{"logbook.db", "journal-0", "journal-1"}

func requireDamaged(t *testing.T, dir, path string) {
	t.Helper()
	before := readFiles(t, dir)
	for range 2 { // a failed open must release its locks
		_, err := tryOpen(dir, smallOptions())
		require.ErrorIs(t, err, errs.ErrDamaged)
		require.ErrorContains(t, err, path)
	}
	require.Equal(t, before, readFiles(t, dir), "a failed open altered the directory")
}

func requireRecovers(t *testing.T, dir string, groups uint64) {
	t.Helper()
	l := open(t, dir, smallOptions())
	l.requireGroups(t, groups)
	require.NoError(t, l.Close())
}

func updateBolt(t *testing.T, path string, update func(*bolt.Tx) error) {
	t.Helper()
	db, err := bolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(update))
	require.NoError(t, db.Close())
}

func TestAFileThatIsMissingCutOrForeignIsNamed(t *testing.T) {
	image, other := crashImage(t, imageGroups), crashImage(t, imageGroups)
	for _, name := range dataFiles {
		for fault, damage := range map[string]func(path string){
			"missing": func(path string) { require.NoError(t, os.Remove(path)) },
			"empty":   func(path string) { require.NoError(t, os.Truncate(path, 0)) },
			"cut":     func(path string) { require.NoError(t, os.Truncate(path, 9000)) },
			"zeroed":  func(path string) { rewrite(t, path, func(data []byte) []byte { return make([]byte, len(data)) }) },
		} {
			t.Run(name+"/"+fault, func(t *testing.T) {
				dir := copyDir(t, image)
				damage(filepath.Join(dir, name))
				requireDamaged(t, dir, filepath.Join(dir, name))
			})
		}
	}
	dir := copyDir(t, image)
	rewrite(t, filepath.Join(dir, "journal-1"), func([]byte) []byte { return readFiles(t, other)["journal-1"] })
	requireDamaged(t, dir, filepath.Join(dir, "journal-1"))
}

func TestABrokenFrameIsDamageUnlessItIsTheLast(t *testing.T) {
	dir := crashImage(t, imageGroups)
	requireDamaged(t, dir, flipValue(t, dir, "journal-*", 2*(imageGroups-1)))

	dir = crashImage(t, imageGroups)
	flipValue(t, dir, "journal-*", 2*imageGroups)
	requireRecovers(t, dir, imageGroups-1)
}

func TestEitherCopyOfAHeaderIsEnough(t *testing.T) {
	for _, offset := range []int{20, 4096 + 20} {
		dir := crashImage(t, imageGroups)
		for _, name := range dataFiles[1:] {
			rewrite(t, filepath.Join(dir, name), func(data []byte) []byte { data[offset] ^= 1; return data })
		}
		requireRecovers(t, dir, imageGroups)
	}
}

func TestABrokenOrLostRecordInTheBoltFileIsNamed(t *testing.T) {
	dir := crashImage(t, imageGroups)
	requireDamaged(t, dir, flipValue(t, dir, "logbook.db", 3))

	dir = crashImage(t, imageGroups)
	path := filepath.Join(dir, "logbook.db")
	updateBolt(t, path, func(tx *bolt.Tx) error {
		return tx.Bucket([]byte("records")).Delete(binary.BigEndian.AppendUint64(nil, 3))
	})
	requireDamaged(t, dir, path)
}

// loseLastCommit zeroes bbolt's newer meta page, which makes it fall back to the other.
func loseLastCommit(t *testing.T, path string) {
	t.Helper()
	const pageSize, txIDOffset = 16 << 10, 64
	rewrite(t, path, func(data []byte) []byte {
		newer, other := data[:pageSize], data[pageSize:][:pageSize]
		if binary.NativeEndian.Uint64(other[txIDOffset:]) > binary.NativeEndian.Uint64(newer[txIDOffset:]) {
			newer = other
		}
		clear(newer)
		return data
	})
}

func TestALostCheckpointIsNeverASilentlyOlderState(t *testing.T) {
	reused := crashImage(t, imageGroups)
	path := filepath.Join(reused, "logbook.db")
	loseLastCommit(t, path)
	requireDamaged(t, reused, path)

	stillInJournal := open(t, t.TempDir(), smallOptions())
	stillInJournal.append(t, imageGroups)
	require.NoError(t, stillInJournal.Close())
	loseLastCommit(t, filepath.Join(stillInJournal.dir, "logbook.db"))
	requireRecovers(t, stillInJournal.dir, imageGroups)
}

func TestANewerFormatIsRefused(t *testing.T) {
	dir := crashImage(t, 1)
	updateBolt(t, filepath.Join(dir, "logbook.db"), func(tx *bolt.Tx) error {
		format := binary.BigEndian.AppendUint32(nil, 3)
		format = binary.BigEndian.AppendUint32(format, crc32.Checksum(format, crc32.MakeTable(crc32.Castagnoli)))
		return tx.Bucket([]byte("state")).Put([]byte("format"), format)
	})
	before := readFiles(t, dir)
	_, err := tryOpen(dir, smallOptions())
	require.ErrorIs(t, err, errs.ErrNewerFormat)
	require.ErrorContains(t, err, "logbook.db is of format 3, and this release reads up to format 2")
	assert.Equal(t, before, readFiles(t, dir))
}
