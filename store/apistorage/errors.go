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
	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/store/internal/objects"
)

// The registry tests errors by their type, so none here is wrapped. Clients and
// upstream's tests match on the texts, so those are the ones that etcd's storage gives.

// storageError translates what the object layer reports of a codec or a transformer.
func storageError(err error) error {
	if unreadable, ok := errors.AsType[*objects.UnreadableError](err); ok {
		if unreadable.InTransformer {
			return storage.NewInternalError(unreadable.Err)
		}
		return unreadable.Err
	}
	if unstorable, ok := errors.AsType[*objects.UnstorableError](err); ok {
		return unstorable.Err
	}
	return err
}

func listError(err error) error {
	if unreadable, ok := errors.AsType[*objects.UnreadableError](err); ok && unreadable.InTransformer {
		return storage.NewInternalError(fmt.Errorf("unable to transform key %q: %w", unreadable.Key, unreadable.Err))
	}
	return storageError(err)
}

// isCorruption tells an object that cannot be read from one that was not read in time.
func isCorruption(err error) bool {
	_, unreadable := errors.AsType[*objects.UnreadableError](err)
	return unreadable && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
}

func expiredList(prefix, start string) error {
	if start == "" {
		return apierrors.NewResourceExpired("The resourceVersion for the provided list is too old.")
	}
	const latest = -1
	token, err := storage.EncodeContinue(start, prefix, latest)
	if err != nil {
		return err
	}
	expired := apierrors.NewResourceExpired("The provided continue parameter is too old to display a consistent list result. " +
		"List again without it, or use the token in this response to get the rest from the latest state.")
	expired.ErrStatus.Continue = token
	return expired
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

// status takes the error that cut the list short, if any did.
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
