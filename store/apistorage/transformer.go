package apistorage

import (
	"bytes"
	"context"

	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/value"
)

// transformer authenticates a value by its whole key, as the storage on etcd does.
type transformer struct {
	value.Transformer
}

func (t transformer) ToStorage(ctx context.Context, key string, plain []byte) ([]byte, error) {
	stored, err := t.TransformToStorage(ctx, plain, value.DefaultContext(key))
	if err != nil {
		return nil, storage.NewInternalError(err)
	}
	return stored, nil
}

// FromStorage passes a copy, as some transformers decrypt in place.
func (t transformer) FromStorage(ctx context.Context, key string, stored []byte) ([]byte, bool, error) {
	return t.TransformFromStorage(ctx, bytes.Clone(stored), value.DefaultContext(key))
}

// changesValues reports whether t encrypts. It has to try a value, as a resource
// with no encryption is given a transformer too.
func changesValues(t value.Transformer, key string) bool {
	if t == nil {
		return false
	}
	const probe = "{}"
	stored, err := t.TransformToStorage(context.Background(), []byte(probe), value.DefaultContext(key))
	return err != nil || string(stored) != probe
}
