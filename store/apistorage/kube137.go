//go:build !kube138

package apistorage

import (
	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/store/internal/objects"
)

// This file has what differs from k8s.io/apiserver v0.38. See kube138.go.

func (l lookup) notFound() error {
	return storage.NewKeyNotFoundError(l.key, 0)
}

func invalidVersionOfGet(cause error) error {
	return invalidVersion(cause)
}

func (*resourceStorage) applyNewWatchOptions(*objects.WatchQuery, storage.ListOptions) error {
	return nil
}
