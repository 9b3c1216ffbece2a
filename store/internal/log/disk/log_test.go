package disk_test

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/base/tasks"
	"github.com/logbook/logbook/store/internal/log/disk/journal"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

func TestEveryGroupSurvivesAKill(t *testing.T) {
	l := open(t, t.TempDir(), smallOptions())
	defer l.Close()
	for groups := range uint64(20) { // through several reuses of each segment
		recovered := open(t, copyDir(t, l.dir), smallOptions())
		recovered.requireGroups(t, groups)
		recovered.append(t, 1)
		again := open(t, copyDir(t, recovered.dir), smallOptions())
		again.requireGroups(t, groups+1)
		require.NoError(t, errors.Join(recovered.Close(), again.Close()))
		l.append(t, 1)
	}
}

func TestReadsSpanTheBoltFileAndTheJournalWhileCheckpointsRun(t *testing.T) {
	options := smallOptions()
	options.CheckpointBytes = 2 << 10
	l := open(t, t.TempDir(), options)
	defer l.Close()
	for range 60 {
		l.append(t, 1)

		ends, err := l.Read([]int64{l.state.Head, 2})
		require.NoError(t, err)
		require.Equal(t, []*record.Record{l.records[len(l.records)-1], l.records[0]}, ends)

		var odd []*record.Record
		for span := (record.Span{After: 1, Through: l.state.Head, Prefix: "/1/"}); span.After < span.Through; {
			page, err := l.History(span)
			require.NoError(t, err)
			odd, span.After = append(odd, page.Records...), page.Through
		}
		require.Len(t, odd, len(l.records)/2)
		for i, r := range odd {
			require.Equal(t, l.records[2*i+1], r)
		}
	}
}

func TestDiscardedRecordsStayGoneAndTheFloorStays(t *testing.T) {
	l := open(t, t.TempDir(), smallOptions())
	defer l.Close()
	l.append(t, 2)
	raised := record.State{Seq: 3, Head: 5, Floor: 4}
	require.NoError(t, l.Append(&record.Group{State: raised}))
	require.NoError(t, l.Discard([]int64{2, 4}))
	_, err := l.Read([]int64{2})
	require.ErrorContains(t, err, "revision 2 is missing")

	recovered := open(t, copyDir(t, l.dir), smallOptions())
	defer recovered.Close()
	assert.Equal(t, raised, recovered.state)
	assert.Equal(t, []*record.Record{l.records[1], l.records[3]}, recovered.records)
}

func TestAReadOnlyOpenReplaysAndAltersNothing(t *testing.T) {
	image := crashImage(t, 11)
	before := readFiles(t, image)
	options := smallOptions()
	options.ReadOnly = true

	first, second := open(t, image, options), open(t, image, options)
	first.requireGroups(t, 11)
	_, err := tryOpen(image, smallOptions())
	require.ErrorIs(t, err, errs.ErrInUse)
	require.NoError(t, errors.Join(first.Close(), second.Close()))
	assert.Equal(t, before, readFiles(t, image))
}

func TestAnInterruptedCreationStartsAgain(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"logbook.db.new", "journal-0"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("torn"), 0o600))
	}
	l := open(t, dir, smallOptions())
	defer l.Close()
	l.requireGroups(t, 0)
}

func TestACopyInterruptedBeforeItsJournalIsNoEmptyDatabase(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "logbook.db.part"), nil, 0o600))
	_, err := tryOpen(dir, smallOptions())
	require.ErrorIs(t, err, errs.ErrDamaged)
	assert.ErrorContains(t, err, "run it again")
}

func TestFilesArePrivateToTheirOwner(t *testing.T) {
	top := filepath.Join(t.TempDir(), "new")
	require.NoError(t, open(t, filepath.Join(top, "data"), smallOptions()).Close())
	require.NoError(t, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		assert.True(t, runtime.GOOS == "windows" || info.Mode().Perm()&0o077 == 0, "%s is %v", path, info.Mode())
		return err
	}))
}

var errInjected = errors.New("injected failure")

// failingFile fails the write or sync at which the shared countdown reaches
// zero. A failed write is torn: half of it reaches the file.
type failingFile struct {
	journal.File
	countdown *int
}

func failingFiles(countdown *int) func(string, int) (journal.File, error) {
	return func(path string, flag int) (journal.File, error) {
		file, err := journal.OpenFile(path, flag)
		return failingFile{file, countdown}, err
	}
}

func (f failingFile) WriteAt(p []byte, offset int64) (int, error) {
	*f.countdown--
	if *f.countdown == 0 {
		n, _ := f.File.WriteAt(p[:len(p)/2], offset)
		return n, errInjected
	}
	return f.File.WriteAt(p, offset)
}

func (f failingFile) Sync() error {
	*f.countdown--
	if *f.countdown == 0 {
		return errInjected
	}
	return f.File.Sync()
}

func TestFailingEachJournalWriteOrSyncLosesNothingAcknowledged(t *testing.T) {
	tier.SkipIfShort(t)
	for nth, reached := 1, true; reached; nth++ {
		dir, countdown := t.TempDir(), nth
		options := smallOptions()
		options.SegmentBytes = 25 << 10 // more than a new segment has, so it must grow
		options.OpenFile = failingFiles(&countdown)

		var acknowledged uint64
		l, err := tryOpen(dir, options)
		if err == nil {
			for err == nil && l.state.Seq < 28 {
				err = l.tryAppend()
			}
			acknowledged = l.state.Seq
			if err != nil {
				require.ErrorContains(t, l.tryAppend(), "refused until the database is reopened")
			}
			err = errors.Join(err, l.Close())
		}
		reached = countdown <= 0
		require.Equal(t, reached, errors.Is(err, errInjected), "failure %d: %v", nth, err)

		recovered := open(t, dir, smallOptions())
		if errors.Is(err, errs.ErrUnknownOutcome) && recovered.state.Seq > acknowledged {
			acknowledged++
		}
		recovered.requireGroups(t, acknowledged)
		require.NoError(t, recovered.Close())
	}
}

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

// A handler of log/slog holds its mutex while it writes, so the second case would
// deadlock if the goroutine that meets the failure reported it.
func TestALoggerThatWritesToTheLogIsRefusedAndHearsOfAFailureOnce(t *testing.T) {
	for name, provoke := range map[string]func(*testing.T, *testLog, *slog.Logger, *int){
		"an append fails": func(t *testing.T, l *testLog, _ *slog.Logger, countdown *int) {
			*countdown = 1
			require.ErrorIs(t, l.tryAppend(), errs.ErrUnknownOutcome)
		},
		"the logger's own append fails": func(_ *testing.T, _ *testLog, logger *slog.Logger, countdown *int) {
			*countdown = 1
			logger.Info("any line")
		},
		"a discard fails": func(t *testing.T, l *testLog, _ *slog.Logger, _ *int) {
			if runtime.GOOS == "windows" {
				t.Skip("a mapped file cannot be rewritten")
			}
			flipValue(t, l.dir, "logbook.db", 3)
			require.ErrorIs(t, l.Discard([]int64{3}), errs.ErrDamaged)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var l *testLog
			var appendErr, discardErr error
			logger := slog.New(slog.NewTextHandler(writerFunc(func() { appendErr, discardErr = l.tryAppend(), l.Discard([]int64{2}) }), nil))
			countdown, options := -1, smallOptions()
			options.OpenFile, options.Reporter = failingFiles(&countdown), tasks.NewReporter(logger)
			l = open(t, crashImage(t, 2), options)

			provoke(t, l, logger, &countdown)
			require.NoError(t, l.Close())
			assert.EqualValues(t, 1, options.Reporter.Failures())
			assert.ErrorContains(t, appendErr, "refused until the database is reopened")
			assert.ErrorContains(t, discardErr, "refused until the database is reopened")
		})
	}
}
