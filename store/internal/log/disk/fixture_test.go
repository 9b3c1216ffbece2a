package disk_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/base/tasks"
	"github.com/logbook/logbook/store/internal/log/disk"
)

// smallOptions rotate the journal every few groups. Checkpoints happen only when a
// rotation needs one, so that a copy of the directory is a true crash image.
func smallOptions() disk.Options {
	options := disk.DefaultOptions()
	options.SegmentBytes = 4 << 10
	options.Reporter = tasks.NewReporter(slog.New(slog.DiscardHandler))
	return options
}

// testLog is a log with what it was found to hold and has been given since.
type testLog struct {
	*disk.Log
	dir     string
	state   record.State
	records []*record.Record
	meta    map[string]string
}

func tryOpen(dir string, options disk.Options) (*testLog, error) {
	log, err := disk.Open(dir, options)
	if err != nil {
		return nil, err
	}
	l := &testLog{Log: log, dir: dir, meta: map[string]string{}}
	l.state, err = log.Load(record.Visitor{
		Record: func(r *record.Record) { l.records = append(l.records, r) },
		Meta:   func(m record.Meta) { l.meta[m.Key] = string(m.Value) },
	})
	if err != nil {
		_ = log.Close()
		return nil, err
	}
	return l, nil
}

func open(t *testing.T, dir string, options disk.Options) *testLog {
	t.Helper()
	l, err := tryOpen(dir, options)
	require.NoError(t, err)
	return l
}

func valueAt(rev int64) []byte {
	return bytes.Repeat(fmt.Appendf(nil, "<value %04d>", rev), 40)
}

// tryAppend appends a group of two records and a metadata entry.
func (l *testLog) tryAppend() error {
	g := &record.Group{State: l.state}
	g.Seq++
	for range 2 {
		g.Head++
		g.Records = append(g.Records, &record.Record{Rev: g.Head, Key: fmt.Sprintf("/%d/%d", g.Head%2, g.Head), Value: valueAt(g.Head)})
	}
	g.Meta = []record.Meta{{Key: "head", Value: fmt.Append(nil, g.Head)}}
	if err := l.Append(g); err != nil {
		return err
	}
	l.state, l.records, l.meta["head"] = g.State, append(l.records, g.Records...), fmt.Sprint(g.Head)
	return nil
}

func (l *testLog) append(t *testing.T, groups int) {
	t.Helper()
	for range groups {
		require.NoError(t, l.tryAppend())
	}
}

// requireGroups checks that the log holds exactly what so many appends give it.
func (l *testLog) requireGroups(t *testing.T, groups uint64) {
	t.Helper()
	require.Equal(t, record.State{Seq: groups, Head: 1 + 2*int64(groups), Floor: 1}, l.state)
	require.Len(t, l.records, 2*int(groups))
	for i, r := range l.records {
		require.Equal(t, int64(i+2), r.Rev)
		require.Equal(t, valueAt(r.Rev), r.Value)
	}
	if groups > 0 {
		require.Equal(t, fmt.Sprint(l.state.Head), l.meta["head"])
	}
}

func copyDir(t *testing.T, dir string) string {
	t.Helper()
	copied := t.TempDir()
	require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

// crashImage returns a directory as a kill would leave it after so many groups.
func crashImage(t *testing.T, groups int) string {
	t.Helper()
	l := open(t, t.TempDir(), smallOptions())
	l.append(t, groups)
	image := copyDir(t, l.dir)
	require.NoError(t, l.Close())
	return image
}

func readFiles(t *testing.T, dir string) map[string][]byte {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	files := map[string][]byte{}
	for _, entry := range entries {
		files[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
	}
	return files
}

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, change(data), 0o600))
}

// flipValue damages every copy of the value at rev in the files that match the
// pattern, and returns the last such file.
func flipValue(t *testing.T, dir, pattern string, rev int64) (damaged string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	require.NoError(t, err)
	for _, path := range paths {
		rewrite(t, path, func(data []byte) []byte {
			if bytes.Contains(data, valueAt(rev)) {
				damaged = path
			}
			return bytes.ReplaceAll(data, valueAt(rev), bytes.ToUpper(valueAt(rev)))
		})
	}
	require.NotEmpty(t, damaged)
	return damaged
}
