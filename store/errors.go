package store

import (
	"github.com/logbook/logbook/store/internal/base/errs"
)

// Causes that the API's status reasons do not tell apart. Test them with errors.Is.
var (
	// ErrClosed is the 503 for any use of a closed DB.
	ErrClosed = errs.ErrClosed
	// ErrReadOnly is the 405 for a write to a DB opened with [ReadOnly].
	ErrReadOnly = errs.ErrReadOnly
	// ErrFull is the 507 for a write past [WithSizeLimit] or [WithFileSizeLimit], or on a
	// full volume. Deletes and compaction go on, and writes resume once there is room.
	ErrFull = errs.ErrFull
	// ErrUnknownOutcome is the 500 for a write that was under way when its
	// context ended, the disk failed or etcd fell silent. It may yet take effect,
	// once, so let a retry depend on the version that you read. Any other error
	// from a write means that nothing was written.
	ErrUnknownOutcome = errs.ErrUnknownOutcome

	// ErrInUse says that another DB, in this process or not, has the directory open.
	ErrInUse = errs.ErrInUse
	// ErrDamaged says that a file, which the error names, is missing or does not
	// hold what was written to it.
	ErrDamaged = errs.ErrDamaged
	// ErrNewerFormat says that a later release of Logbook wrote the directory.
	ErrNewerFormat = errs.ErrNewerFormat
)
