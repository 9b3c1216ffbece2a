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
)

const (
	archiveName = "logbook.db"
	pageSize    = 16 << 10
	// never is a CheckpointBytes at which only a full journal, a compaction or
	// a close makes a checkpoint, so that one writer's I/O has one order.
	never = 1 << 30
	// fewSteps is a SegmentBytes at which both journal files fill between two compactions.
	fewSteps = 2 << 10
)

var dataFiles = []string{archiveName, "journal-0", "journal-1"}

// rig opens a store as store.Open does, but with a journal so small that it is
// soon reused, and with a hand on its I/O.
type rig struct {
	dir       string
	config    objects.Config
	options   disk.Options
	intercept interceptor
}

func newRig(dir string) *rig {
	r := &rig{dir: dir, config: objects.DefaultConfig(), options: disk.DefaultOptions()}
	r.config.Reporter, r.config.Retention = tasks.NewReporter(slog.New(slog.DiscardHandler)), 24*time.Hour
	r.options.SegmentBytes, r.options.CheckpointBytes = 12<<10, never
	return r
}

func (r *rig) readOnly() *rig {
	reader := *r
	reader.config.ReadOnly = true
	return &reader
}

func (r *rig) path(name string) string {
	return filepath.Join(r.dir, name)
}

func (r *rig) openDB() (*store.DB, error) {
	options := r.options
	options.ReadOnly, options.Reporter = r.config.ReadOnly, r.config.Reporter
	if r.intercept != nil {
		options.OpenFile = r.intercept.openJournalFile
	}
	log, err := disk.Open(r.dir, options)
	if err != nil {
		return nil, err
	}
	if r.intercept != nil {
		r.intercept.attachToArchive(log)
	}
	return access.Open(log, r.config)
}

// database is a DB with a collection of ConfigMaps.
type database struct {
	*store.DB
	maps *store.Collection[*corev1.ConfigMap]
}

func (r *rig) open() (database, error) {
	db, err := r.openDB()
	if err != nil {
		return database{}, err
	}
	maps, err := store.NewCollection(db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"})
	if err != nil {
		return database{}, errors.Join(err, db.Close())
	}
	return database{db, maps}, nil
}

func (r *rig) mustOpen(t *testing.T) database {
	t.Helper()
	db, err := r.open()
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() }) // a test that cares has closed it already
	return db
}

// with opens the database for the time of use.
func (r *rig) with(use func(database) error) error {
	db, err := r.open()
	if err != nil {
		return err
	}
	return errors.Join(use(db), db.Close())
}

func (db database) head() int64 {
	return db.Stats().Revision.Revision()
}

// image is the content of the data files, by name.
type image map[string][]byte

func (r *rig) image(t *testing.T) image {
	t.Helper()
	files := image{}
	for _, name := range dataFiles {
		content, err := os.ReadFile(r.path(name))
		require.NoError(t, err)
		files[name] = content
	}
	return files
}

func (r *rig) install(t *testing.T, files image) *rig {
	t.Helper()
	for name, content := range files {
		require.NoError(t, os.RemoveAll(r.path(name))) // ext4 would flush a file that is truncated and rewritten
		require.NoError(t, os.WriteFile(r.path(name), content, 0o600))
	}
	return r
}
