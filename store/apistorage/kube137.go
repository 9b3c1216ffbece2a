//go:build !kube138

package apistorage

import (
	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/store/internal/objects"
)

// This file has what differs from k8s.io/apiserver v0.38. See kube138.go.

const continueTooOld = "The provided continue parameter is too old to display a consistent list result. " +
	"List again without it, or use the token in this response to get the rest from the latest state."

func (l lookup) notFound() error {
	return storage.NewKeyNotFoundError(l.key, 0)
}

func invalidVersionOfGet(cause error) error {
	return invalidVersion(cause)
}

func (*resourceStorage) applyNewWatchOptions(*objects.WatchQuery, storage.ListOptions) error {
	return nil
}
