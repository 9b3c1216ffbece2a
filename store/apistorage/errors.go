package apistorage

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

func expiredList(prefix, start string) error {
	if start == "" {
		return apierrors.NewResourceExpired("The resourceVersion for the provided list is too old.")
	}
	const latest = -1
	token, err := storage.EncodeContinue(start, prefix, latest)
	if err != nil {
		return err
	}
	expired := apierrors.NewResourceExpired(continueTooOld)
	expired.ErrStatus.Continue = token
	return expired
}
