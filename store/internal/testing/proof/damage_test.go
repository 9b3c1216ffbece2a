package proof_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

const (
	blockSize    = 4096
	framesOffset = 2 * blockSize
)

// sampleDB is the files of a database, for a test to damage.
type sampleDB struct {
	*harness
	files    fileSet
	expected *expected
	tail     []frame // those of the active journal file
}

// frame is a write to the journal, and what had been acknowledged before it.
type frame struct {
	operation
	head, floor int64
}

// newSampleDBs returns a database as a crash leaves it, and as a close does.
func newSampleDBs(t *testing.T) (crashed, closed sampleDB) {
	t.Helper()
	h, want := newHarness(t.TempDir()), newExpected()
	var tail []frame
	h.intercept = func(op operation) error {
		if op.file == boltName || op.offset < framesOffset || len(bytes.Trim(op.data, "\x00")) == 0 {
			return nil
		}
		if op.offset == framesOffset {
			tail = nil
		}
		op.data = bytes.Clone(op.data)
		tail = append(tail, frame{op, want.head, want.floor})
		return nil
	}
	db := h.mustOpen(t)
	require.NoError(t, db.runSteps(t.Context(), 71, want))
	require.Greater(t, len(tail), 2)
	crashed = sampleDB{newHarness(t.TempDir()), h.readFiles(t), want, tail}
	require.NoError(t, db.Close())
	return crashed, sampleDB{newHarness(t.TempDir()), h.readFiles(t), want, nil}
}

// damage returns the new content of a file, of which it is given a copy.
type damage func(content []byte) []byte

func flip(offset int, bits byte) damage {
	return func(content []byte) []byte { content[offset] ^= bits; return content }
}

func zero(offset, length int) damage {
	return func(content []byte) []byte { clear(content[offset:min(offset+length, len(content))]); return content }
}

func cut(length int) damage {
	return func(content []byte) []byte { return content[:length] }
}

func misdirect(from, to int) damage {
	return func(content []byte) []byte { copy(content[to:], content[from:from+blockSize]); return content }
}

// checkDamage requires the right data or an error that names the file, from a reader
// and from a writer. It returns their errors.
func (s sampleDB) checkDamage(t *testing.T, file string, d damage, what string) (reading, writing error) {
	t.Helper()
	files := maps.Clone(s.files)
	files[file] = d(bytes.Clone(files[file]))
	s.install(t, files)

	want := s.expectedAfter(file, files[file])
	reading = want.clone().reopenAndVerify(t.Context(), s.readOnly())
	db, writing := s.open()
	if writing == nil {
		require.NoError(t, db.Close())
		require.NoError(t, want.reopenAndWrite(t.Context(), s.harness, 14), "%s: %s went unnoticed", file, what)
	} else {
		require.True(t, maps.EqualFunc(files, s.readFiles(t), bytes.Equal), "%s: after %s, a failed open wrote", file, what)
	}
	for _, err := range []error{reading, writing} {
		if err != nil {
			require.ErrorIs(t, err, store.ErrDamaged, "%s: %s", file, what)
			require.ErrorContains(t, err, s.path(file), what)
		}
	}
	return reading, writing
}

// expectedAfter does not expect the frames lost in the one case that looks like a torn
// write: all from one frame to the last are broken, and no later one shows its salt.
func (s sampleDB) expectedAfter(file string, content []byte) *expected {
	const saltSize = 8
	want := s.expected.clone()
	for i := len(s.tail) - 1; i >= 0 && s.tail[i].file == file; i-- {
		f := s.tail[i]
		found := content[min(int(f.offset), len(content)):]
		if bytes.HasPrefix(found, f.data) {
			break
		}
		want.head, want.floor = f.head, f.floor
		if bytes.HasPrefix(found, f.data[:saltSize]) {
			break
		}
	}
	return want
}

// anyDamage aims most flips at the start of a block, where the structure is.
func anyDamage(random *rand.Rand, size int) (damage, string) {
	anyBlock := func() int { return random.IntN(size/blockSize) * blockSize }
	switch bit := byte(1) << random.IntN(8); random.IntN(8) {
	case 0:
		length := pick(random, anyBlock(), random.IntN(size))
		return cut(length), fmt.Sprint("a cut to ", length)
	case 1:
		from, to := anyBlock(), anyBlock()
		return misdirect(from, to), fmt.Sprint("a copy of the block at ", from, " to ", to)
	case 2, 3:
		offset := random.IntN(size)
		return flip(offset, bit), fmt.Sprint("a flip of ", bit, " at ", offset)
	default:
		offset := anyBlock()/pageSize*pageSize + random.IntN(16<<random.IntN(5))
		return flip(offset, bit), fmt.Sprint("a flip of ", bit, " at ", offset)
	}
}

func TestDamageGivesTheRightDataOrNamesTheFile(t *testing.T) {
	t.Parallel()
	random := newRandom(t)
	var harmless, refused int
	count := func(_, writing error) {
		if writing == nil {
			harmless++
		} else {
			refused++
		}
	}
	crashed, closed := newSampleDBs(t)
	for _, s := range []sampleDB{crashed, closed} {
		for _, file := range dataFiles {
			for offset := 0; offset < len(s.files[file]); offset += tier.Pick(5*pageSize, pageSize, blockSize) {
				count(s.checkDamage(t, file, zero(offset, blockSize), fmt.Sprint("a zeroed block at ", offset)))
			}
		}
		for range tier.Pick(4, 25, 1000) {
			file := pick(random, append(dataFiles, boltName, boltName)...)
			d, what := anyDamage(random, len(s.files[file]))
			count(s.checkDamage(t, file, d, what))
		}
	}
	t.Logf("%d cases of damage: %d left the right data, %d were refused", harmless+refused, harmless, refused)
	assert.Positive(t, harmless)
	assert.Positive(t, refused)
}

func TestOnlyTheLastFrameCanPassForATornWrite(t *testing.T) {
	t.Parallel()
	s, _ := newSampleDBs(t)
	before, last := s.tail[len(s.tail)-2], s.tail[len(s.tail)-1]
	corrupt := func(f frame) damage { return flip(int(f.offset)+len(f.data)-1, 1) }

	_, err := s.checkDamage(t, last.file, corrupt(last), "a flip in the last frame")
	require.NoError(t, err)
	_, err = s.checkDamage(t, last.file, func(content []byte) []byte { return corrupt(last)(corrupt(before)(content)) }, "flips in the last two frames")
	require.Error(t, err)
}

func TestAJournalFileCopiedOverTheOtherIsNamed(t *testing.T) {
	t.Parallel()
	s, _ := newSampleDBs(t)
	s.tail = nil
	for target, source := range map[string]string{"journal-0": "journal-1", "journal-1": "journal-0"} {
		_, err := s.checkDamage(t, target, func([]byte) []byte { return s.files[source] }, "a copy of the other file")
		require.Error(t, err)
	}
}

// overwriteBoltFile damages the file in place, so that an open database sees it.
func (h *harness) overwriteBoltFile(t *testing.T, d damage) {
	t.Helper()
	content := d(h.readFiles(t)[boltName])
	file, err := os.OpenFile(h.path(boltName), os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.Write(content)
	require.NoError(t, errors.Join(err, file.Truncate(int64(len(content))), file.Close()))
}

// A hang here is one of bbolt's locks, kept by a panic.
func TestDamageToAnOpenBoltFileIsAnErrorAndCloseReturns(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a mapped file cannot be cut")
	}
	t.Parallel()
	_, s := newSampleDBs(t)
	size := len(s.files[boltName])
	damages := map[string]damage{"both meta pages zeroed": zero(0, 2*pageSize), "all else zeroed": zero(2*pageSize, size)}
	for offset := 0; offset < size; offset += pageSize {
		damages[fmt.Sprint("zeros at ", offset)], damages[fmt.Sprint("a cut to ", offset)] = zero(offset, pageSize), cut(offset)
	}
	for what, d := range damages {
		want, ctx := s.expected.clone(), t.Context()
		db := s.install(t, s.files).mustOpen(t)
		s.overwriteBoltFile(t, d)

		for _, err := range []error{want.verify(ctx, db), db.runSteps(ctx, 2, want), want.verify(ctx, db), db.Close(), want.reopenAndVerify(ctx, s.harness)} {
			if err != nil {
				require.ErrorContains(t, err, s.path(boltName), what)
			}
		}
	}
}
