package proof_test

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/base/tasks"
	"github.com/logbook/logbook/store/internal/log/disk"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

const (
	boltName    = "logbook.db"
	reserveName = "logbook.reserve"
	pageSize    = 16 << 10
	// noBackgroundCheckpoint is a CheckpointBytes at which only a full journal, a
	// compaction or a close makes a checkpoint, so that one writer's I/O has one order.
	noBackgroundCheckpoint = 1 << 30
	// tinySegment is a SegmentBytes at which both journal files fill between two compactions.
	tinySegment = 2 << 10
)

var dataFiles = []string{boltName, "journal-0", "journal-1"}

// harness opens a store as store.Open does, but with a journal so small that it is
// soon reused, and lets a test intercept its I/O.
type harness struct {
	dir       string
	config    objects.Config
	options   disk.Options
	intercept interceptor
}

func newHarness(dir string) *harness {
	h := &harness{dir: dir, config: objects.DefaultConfig(), options: disk.DefaultOptions()}
	h.config.Reporter, h.config.Retention = tasks.NewReporter(slog.New(slog.DiscardHandler)), 24*time.Hour
	h.options.SegmentBytes, h.options.CheckpointBytes = 12<<10, noBackgroundCheckpoint
	return h
}

func (h *harness) readOnly() *harness {
	reader := *h
	reader.config.ReadOnly = true
	return &reader
}

func (h *harness) path(name string) string {
	return filepath.Join(h.dir, name)
}

func (h *harness) openDB() (*store.DB, error) {
	options := h.options
	options.ReadOnly, options.Reporter = h.config.ReadOnly, h.config.Reporter
	if h.intercept != nil {
		options.OpenFile = h.intercept.openJournalFile
	}
	log, err := disk.Open(h.dir, options)
	if err != nil {
		return nil, err
	}
	if h.intercept != nil {
		h.intercept.attachToBolt(log)
	}
	return access.Open(log, h.config)
}

// database is a DB with a collection of ConfigMaps.
type database struct {
	*store.DB
	maps *store.Collection[*corev1.ConfigMap]
}

func (h *harness) open() (database, error) {
	db, err := h.openDB()
	if err != nil {
		return database{}, err
	}
	maps, err := store.NewCollection(db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"})
	if err != nil {
		return database{}, errors.Join(err, db.Close())
	}
	return database{db, maps}, nil
}

func (h *harness) mustOpen(t *testing.T) database {
	t.Helper()
	db, err := h.open()
	require.NoError(t, err)
	storetest.Cleanup(t, db.DB) // a test that damages it closes it first
	return db
}

// with opens the database for the duration of use.
func (h *harness) with(use func(database) error) error {
	db, err := h.open()
	if err != nil {
		return err
	}
	return errors.Join(use(db), db.Close())
}

func (db database) head() int64 {
	return db.Stats().Revision.Revision()
}

// fileSet is the content of the data files, by name.
type fileSet map[string][]byte

func (h *harness) readFiles(t testing.TB) fileSet {
	t.Helper()
	files := fileSet{}
	for _, name := range dataFiles {
		content, err := os.ReadFile(h.path(name))
		require.NoError(t, err)
		files[name] = content
	}
	return files
}

func (h *harness) install(t *testing.T, files fileSet) *harness {
	t.Helper()
	for name, content := range files {
		require.NoError(t, os.RemoveAll(h.path(name))) // ext4 would flush a file that is truncated and rewritten
		require.NoError(t, os.WriteFile(h.path(name), content, 0o600))
	}
	return h
}
