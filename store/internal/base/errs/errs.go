// Package errs holds the errors that the layers of the store share.
package errs

import (
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The causes that callers can test for. Package store documents them.
var (
	ErrClosed         = errors.New("the database is closed")
	ErrReadOnly       = errors.New("the database is open read-only")
	ErrFull           = errors.New("the database is full")
	ErrInUse          = errors.New("the database is in use")
	ErrDamaged        = errors.New("the database is damaged")
	ErrNewerFormat    = errors.New("the database has a newer format")
	ErrUnknownOutcome = errors.New("the write may or may not have been stored")
)

// ErrDeleteFewer is in the 507 for a transaction that only deletes, on a disk that has room for a smaller one.
var ErrDeleteFewer = errors.New("there is no room to record so many deletions: delete fewer at once")

// statusError is an API status that keeps its cause for errors.Is.
type statusError struct {
	code   int32
	reason metav1.StatusReason
	cause  error
}

func (e *statusError) Error() string { return e.cause.Error() }
func (e *statusError) Unwrap() error { return e.cause }

func (e *statusError) Status() metav1.Status {
	return metav1.Status{Status: metav1.StatusFailure, Code: e.code, Reason: e.reason, Message: e.Error()}
}

// Closed is the 503 for any use of a closed database.
func Closed() error {
	return Unavailable(ErrClosed)
}

// Unavailable is a 503.
func Unavailable(cause error) error {
	return &statusError{http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, cause}
}

// ReadOnly is the 405 for a write to a read-only database.
func ReadOnly() error {
	return &statusError{http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed, ErrReadOnly}
}

// Full is the 507 for a write past the size limit.
func Full(size, more, limit int64) error {
	return NoRoom(fmt.Errorf("it holds %d bytes, and %d more would pass the limit of %d; delete objects and compact, or raise the limit", size, more, limit))
}

// NoRoom is a 507.
func NoRoom(cause error) error {
	return &statusError{http.StatusInsufficientStorage, metav1.StatusReasonUnknown, fmt.Errorf("%w: %w", ErrFull, cause)}
}

// UnknownOutcome is the 500 for a write that was begun and not seen to end.
func UnknownOutcome(cause error) error {
	return &statusError{http.StatusInternalServerError, metav1.StatusReasonInternalError,
		fmt.Errorf("%w: %w", ErrUnknownOutcome, cause)}
}

// Damaged is the 500 for a file that does not hold what was written to it.
func Damaged(path, format string, args ...any) error {
	return &statusError{http.StatusInternalServerError, metav1.StatusReasonInternalError,
		fmt.Errorf("%w: %s: %s", ErrDamaged, path, fmt.Sprintf(format, args...))}
}

// NewerFormat is the error for a file that a later release wrote.
func NewerFormat(path string, found, known uint32) error {
	return fmt.Errorf("%w: %s is of format %d, and this release reads up to format %d; upgrade Logbook",
		ErrNewerFormat, path, found, known)
}

// Expired is the 410 for a revision below the floor.
func Expired(rev, floor int64) *apierrors.StatusError {
	return apierrors.NewResourceExpired(fmt.Sprintf(
		"too old resource version: %d (%d): older history has been compacted; list again for a current version", rev, floor))
}

// TooNew is the 504 for a revision above the head. Clients know it by its cause.
func TooNew(rev, head int64) *apierrors.StatusError {
	const retrySeconds = 1
	err := apierrors.NewTimeoutError(fmt.Sprintf("Too large resource version: %d, current: %d", rev, head), retrySeconds)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{
		Type:    metav1.CauseTypeResourceVersionTooLarge,
		Message: "Too large resource version",
	}}
	return err
}

// Status returns err as the object of a watch's ERROR event.
func Status(err error) *metav1.Status {
	var known apierrors.APIStatus
	if !errors.As(err, &known) {
		known = apierrors.NewInternalError(err)
	}
	return new(known.Status())
}

// Recover is deferred around a user's code, and turns its panic into *err. That
// code may run in one of the store's goroutines, where the user could not recover.
func Recover(err *error, culprit string) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%s panicked: %v", culprit, cause)
	}
}
