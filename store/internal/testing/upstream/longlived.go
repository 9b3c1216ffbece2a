package upstream

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
)

// longLived counts the TTL of an update in hours. RunTestGet gives its object one second, and then
// reads it in parallel subtests, which can wait longer than that for other tests to make way.
type longLived struct {
	storage.Interface
}

func (s longLived) GuaranteedUpdate(
	ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, suggestion runtime.Object,
) error {
	return s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, func(old runtime.Object, meta storage.ResponseMeta) (runtime.Object, *uint64, error) {
		obj, ttl, err := update(old, meta)
		if ttl != nil {
			ttl = new(*ttl * 3600)
		}
		return obj, ttl, err
	}, suggestion)
}
