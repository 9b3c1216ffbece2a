package objects_test

import (
	"context"
	"errors"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/objects/decodecache"
)

func TestOnlyHandlesWithOneDecodingShareObjects(t *testing.T) {
	f := newFixture(t, objects.DefaultConfig())
	f.paint("a", "red")
	decodesOfARead := func(h *objects.Handle) int64 {
		before := f.codec.decodes.Load()
		_, err := h.Read(t.Context(), f.store.Records().Peek(prefix+"a"))
		require.NoError(t, err)
		return f.codec.decodes.Load() - before
	}
	decoding := decodecache.Decoding{GoType: reflect.TypeFor[*corev1.ConfigMap]()}
	assert.EqualValues(t, 1, decodesOfARead(f.open(decoding)))
	assert.Zero(t, decodesOfARead(f.open(decoding)))
	shared := f.store.Stats().DecodedBytes

	assert.EqualValues(t, 1, decodesOfARead(f.handle))
	assert.Zero(t, decodesOfARead(f.handle))
	f.handle.Close()
	assert.Equal(t, shared, f.store.Stats().DecodedBytes, "a closed handle keeps nothing")
}

// encryptOnly is a transformer whose key cannot decrypt.
type encryptOnly struct{}

func (encryptOnly) ToStorage(_ context.Context, _ string, plain []byte) ([]byte, error) {
	return plain, nil
}

func (encryptOnly) FromStorage(context.Context, string, []byte) ([]byte, bool, error) {
	return nil, false, errors.New("not allowed to decrypt")
}

func TestAReadBackDoesNotHideThatTheStoredBytesCannotBeRead(t *testing.T) {
	f := newFixture(t, objects.DefaultConfig())
	layout := f.handle.Layout
	layout.Transformer = encryptOnly{}
	var err error
	f.handle, err = f.store.NewHandle(t.Context(), layout)
	require.NoError(t, err)
	w := f.watch("red", f.head())
	defer w.Stop()

	f.paint("a", "red")
	assert.Equal(t, watch.Error, (<-w.ResultChan()).Type)
	_, err = f.handle.Read(t.Context(), f.store.Records().Peek(prefix+"a"))
	assert.ErrorContains(t, err, "not allowed to decrypt")
}

func TestAWriteOfTheSameBytesTakesNoRevision(t *testing.T) {
	f := newFixture(t, objects.DefaultConfig())
	f.paint("a", "red")
	f.paint("a", "red")
	assert.EqualValues(t, 2, f.head())
}
