package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
)

// forever is the duration for a retention or TTL that cannot be turned off.
const forever = 100 * 365 * 24 * time.Hour

// read opens an existing database for use, and leaves its directory as it is.
func (c *console) read(dir string, use func(*store.DB) error) error {
	return c.open(dir, use, store.ReadOnly())
}

// write opens an existing database for use. The options of the
// program that made it are not stored, so it uses ones that never compact history or refuse a write.
func (c *console) write(dir string, use func(*store.DB) error, more ...store.Option) error {
	const largestObject = 32 << 20
	options := []store.Option{store.WithRetention(forever), store.WithSizeLimit(math.MaxInt64), store.WithObjectLimit(largestObject), store.AllowBackup(), store.WithMustExist()}
	return c.open(dir, use, append(options, more...)...)
}

func (c *console) open(dir string, use func(*store.DB) error, options ...store.Option) (err error) {
	var db *store.DB
	err = c.during("Opening "+dir, func() (err error) {
		db, err = store.Open(dir, append(options, store.WithLogger(c.logger()))...)
		return err
	})
	if err != nil {
		return explainAbsence(dir, err)
	}
	defer func() { err = errors.Join(err, c.during("Closing "+dir, db.Close)) }()
	return explainVersion(context.Background(), dynamic.ViewOf(db), use(db))
}

// explainAbsence rewords the error for a dir that holds no database. If a
// subdirectory holds one, as in a server's data directory, it names that.
func explainAbsence(dir string, err error) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return usagef("%s is a file, and a database is a directory", dir)
	}
	if !errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrDamaged) {
		return err
	}
	if below, _ := fs.Glob(os.DirFS(dir), "*/logbook.db"); len(below) > 0 {
		return fmt.Errorf("%s holds no database, but %s does", dir, filepath.Join(dir, filepath.Dir(below[0])))
	}
	return fmt.Errorf("%s holds no database", dir)
}

// explainVersion rewords the errors that tell a client to list or wait again.
func explainVersion(ctx context.Context, v dynamic.View, err error) error {
	var problem string
	switch {
	case apierrors.IsResourceExpired(err):
		problem = "the version to be read has been compacted"
	case apierrors.IsTimeout(err):
		problem = "that version has not been reached"
	default:
		return err
	}
	stats, statsErr := v.Stats(ctx)
	if statsErr != nil {
		return err
	}
	return fmt.Errorf("%s: the database keeps %v to %v", problem, stats.Floor, stats.Revision)
}

// expiry guards the objects that are past their TTL. Opening a database to
// write deletes them, and they may be all that an old directory holds.
type expiry struct {
	allowed bool
}

func (e *expiry) addFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&e.allowed, "expire", false, "go ahead even if that deletes objects which are past their TTL")
}

func (e *expiry) check(ctx context.Context, db *store.DB) error {
	resources, err := dynamic.Resources(ctx, db)
	for _, r := range resources {
		if r.Overdue > 0 && !e.allowed {
			return fmt.Errorf("writing would delete what is past its TTL, such as %d of the %d %v: pass --expire to go ahead", r.Overdue, r.Objects, r)
		}
	}
	return err
}
