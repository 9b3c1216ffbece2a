package bench

import (
	"cmp"
	"fmt"
)

func creates(t *trial) error {
	for _, writers := range t.Creators {
		t.row = fmt.Sprint("Create/writers=", writers)
		if err := t.openEmpty(); err != nil {
			return err
		}
		created, rate, err := t.repeatFor(writers, t.Duration, func(_, i int) error { return t.create(i, 0) })
		if err := cmp.Or(err, t.expectObjects(created)); err != nil {
			return err
		}
		t.report(t.row, rate, "ops/s")
	}
	return nil
}

// updates gives each writer objects of its own, so that none is retried.
func updates(t *trial) error {
	const each = 64
	t.row = fmt.Sprint("Update/writers=", t.Writers)
	if err := t.openEmpty(); err != nil {
		return err
	}
	if err := t.createRange(0, each*t.Writers, t.Writers); err != nil {
		return err
	}
	updated, rate, err := t.repeatFor(t.Writers, t.Duration, func(worker, n int) error { return t.update(worker*each + n%each) })
	if err != nil {
		return err
	}
	if err := t.expectUpdates(each*t.Writers, updated); err != nil {
		return err
	}
	t.report(t.row, rate, "ops/s")
	return nil
}
