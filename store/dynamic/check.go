package dynamic

import (
	"context"
	"errors"
	"fmt"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// CheckReport counts the versions of objects, live or in history, that [Check] examined.
type CheckReport struct {
	Decoded int64
	// Skipped are those that only their writer can read, such as encrypted ones.
	Skipped int64
	// Unreadable are those that do not decode in the format that they claim.
	Unreadable int64
}

// Check decodes every version that is kept of every object, where [store.Check]
// checks the files. If some are unreadable, the error names the first ten.
func Check(ctx context.Context, db *store.DB) (CheckReport, error) {
	d, err := ViewOf(db).inspect(ctx)
	if err != nil {
		return CheckReport{}, err
	}
	var c checker
	for _, r := range d.resources {
		if err := c.checkResource(ctx, d, r); err != nil {
			return c.CheckReport, err
		}
	}
	if c.Unreadable > 0 {
		return c.CheckReport, fmt.Errorf("%d of the stored versions cannot be decoded:\n%w", c.Unreadable, errors.Join(c.errs...))
	}
	return c.CheckReport, nil
}

type checker struct {
	CheckReport
	errs []error
}

func (c *checker) checkResource(ctx context.Context, d *database, r Resource) error {
	for version, err := range d.keptVersions(ctx, r, mvcc.Scope{Key: r.KeyPrefix}) {
		if err != nil {
			return err
		}
		if !version.Deleted {
			c.checkVersion(r, version.Record)
		}
	}
	return nil
}

func (c *checker) checkVersion(r Resource, stored *record.Record) {
	const maxErrors = 10
	switch _, err := objectIn(stored); {
	case err == nil:
		c.Decoded++
	case r.Encrypted || errors.Is(err, errOpaque):
		c.Skipped++
	default:
		c.Unreadable++
		if c.Unreadable <= maxErrors {
			c.errs = append(c.errs, err)
		}
	}
}
