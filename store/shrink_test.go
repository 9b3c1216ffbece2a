package store_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/logbook/logbook/store"
)

// filesHolding returns the names of the files in dir that hold text.
func filesHolding(t *testing.T, dir, text string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		if bytes.Contains(content, []byte(text)) {
			names = append(names, entry.Name())
		}
	}
	return names
}

func (f *fixture) setMessage(name, message string) string {
	f.t.Helper()
	return f.modify(name, func(e *corev1.Event) { e.Message = message })
}

func TestALiveShrinkLeavesNoByteOfACompactedVersion(t *testing.T) {
	const secret = "<old plaintext>"
	f := onDisk(t)
	names := numbered(20)
	f.create(names...)
	for i, name := range names {
		f.setMessage(name, strings.Repeat(secret, 1+i*7000)) // in all, more than one journal file takes
	}
	for _, name := range names {
		f.compact(f.setMessage(name, "new"))
	}
	w := f.watchFrom(f.update(names[0]))
	before, history := f.db.Stats(), f.history()
	require.ElementsMatch(t, databaseFiles, filesHolding(t, f.dir, secret))

	require.NoError(t, f.db.Shrink(t.Context()))
	assert.Empty(t, filesHolding(t, f.dir, secret))
	assert.Less(t, f.db.Stats().DiskBytes, before.DiskBytes/10)
	assert.Equal(t, history, f.history())

	f.create("later")
	expect(t, w, "ADDED later@63")
	f.reopen()
	assert.Len(t, f.list(options{}).Items, len(names)+1)
}

func TestALiveShrinkNeedsAnOpenWritableDatabase(t *testing.T) {
	assert.NoError(t, inMemory(t).db.Shrink(t.Context()))

	f := onDisk(t)
	require.NoError(t, f.db.Close())
	assert.ErrorIs(t, f.db.Shrink(t.Context()), store.ErrClosed)
	f.options = []store.Option{store.ReadOnly()}
	assert.ErrorIs(t, f.open().db.Shrink(t.Context()), store.ErrReadOnly)
}
