package server

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// etcdRequestBytes is etcd's default limit, which is half of the store's limit on an object.
const etcdRequestBytes = 3 << 19

type applyKey struct{}

// withApply marks the context of a server-side apply.
func withApply(ctx context.Context) context.Context {
	return context.WithValue(ctx, applyKey{}, true)
}

// dropManagedFieldsIfLarge does what kube-apiserver does when etcd refuses an object for
// its size. An apply needs its managedFields, and a seed is promised them.
func (m *mount) dropManagedFieldsIfLarge(ctx context.Context, obj runtime.Object) error {
	const worthEncoding = 8 << 10 // less than this hardly ever decides whether an object fits
	accessor := obj.(metav1.Object)
	if ctx.Value(applyKey{}) != nil || seedOf(ctx) != nil || managedFieldsBytes(accessor) < worthEncoding {
		return nil
	}
	encoded, err := runtime.Encode(m.Codec, obj)
	if len(encoded) > etcdRequestBytes {
		accessor.SetManagedFields(nil)
	}
	return err
}

func managedFieldsBytes(obj metav1.Object) (size int) {
	for _, entry := range obj.GetManagedFields() {
		size += entry.FieldsV1.Size()
	}
	return size
}
