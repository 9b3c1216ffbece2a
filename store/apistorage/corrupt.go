package apistorage

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store/internal/objects"
)

// classifiedError is the error of a transformer that knows whether the data is at fault.
type classifiedError interface {
	error
	DataCorruption() bool
}

// isCorruption reports whether an object could not be decoded, for a reason other than a context that ended.
func isCorruption(err error) bool {
	if classified, ok := errors.AsType[classifiedError](err); ok && !classified.DataCorruption() {
		return false
	}
	_, unreadable := errors.AsType[*objects.UnreadableError](err)
	return unreadable && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
}

// corruptObjects gathers the objects of a list that cannot be read, so that an
// operator learns of them all at once.
type corruptObjects struct {
	resource schema.GroupResource
	causes   []metav1.StatusCause
}

const maxCorruptObjects = 100

// add reports whether the list should go on.
func (c *corruptObjects) add(err error) bool {
	unreadable, _ := errors.AsType[*objects.UnreadableError](err)
	if !isCorruption(err) {
		return false
	}
	// A list that compaction overtook starts again, and meets them again.
	if !slices.ContainsFunc(c.causes, func(cause metav1.StatusCause) bool { return cause.Field == unreadable.Key }) {
		c.causes = append(c.causes, metav1.StatusCause{Type: metav1.CauseTypeUnexpectedServerResponse, Field: unreadable.Key, Message: err.Error()})
	}
	return len(c.causes) < maxCorruptObjects
}

// status returns the error for the list. stoppedBy is what cut the list short, or nil.
func (c *corruptObjects) status(stoppedBy error) error {
	causes := c.causes
	switch {
	case len(causes) == maxCorruptObjects:
		causes = append(causes, metav1.StatusCause{Type: metav1.CauseTypeTooMany, Message: "too many errors, the list is truncated"})
	case stoppedBy != nil:
		causes = append(causes, metav1.StatusCause{Type: metav1.CauseTypeUnexpectedServerResponse, Message: stoppedBy.Error()})
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status:  metav1.StatusFailure,
		Code:    http.StatusInternalServerError,
		Reason:  metav1.StatusReasonStoreReadError,
		Message: fmt.Sprintf("failed to read one or more %s from the storage: %s", c.resource, causes[0].Message),
		Details: &metav1.StatusDetails{Group: c.resource.Group, Kind: c.resource.Resource, Name: "list", Causes: causes},
	}}
}
