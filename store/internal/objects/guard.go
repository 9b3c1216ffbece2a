package objects

import (
	"context"
	"errors"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/base/errs"
)

// A codec or a transformer is a user's code, and also runs in the store's own goroutines.
// These wrappers turn its panic into an error, where it would otherwise end the process.

type guardedCodec struct {
	Codec
}

func (c guardedCodec) Encode(obj runtime.Object) (_ []byte, err error) {
	defer errs.Recover(&err, "the codec")
	return c.Codec.Encode(obj)
}

func (c guardedCodec) Decode(data []byte) (_ runtime.Object, err error) {
	defer errs.Recover(&err, "the codec")
	obj, err := c.Codec.Decode(data)
	if err == nil && (obj == nil || reflect.ValueOf(obj).Kind() == reflect.Pointer && reflect.ValueOf(obj).IsNil()) {
		return nil, errors.New("the codec returned neither an object nor an error")
	}
	return obj, err
}

type guardedTransformer struct {
	Transformer
}

func (t guardedTransformer) ToStorage(ctx context.Context, key string, plain []byte) (_ []byte, err error) {
	defer errs.Recover(&err, "the transformer")
	return t.Transformer.ToStorage(ctx, key, plain)
}

func (t guardedTransformer) FromStorage(ctx context.Context, key string, stored []byte) (_ []byte, stale bool, err error) {
	defer errs.Recover(&err, "the transformer")
	return t.Transformer.FromStorage(ctx, key, stored)
}
