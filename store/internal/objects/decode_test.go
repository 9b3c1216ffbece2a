package objects_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/objects/decodecache"
)

func TestOnlyHandlesWithOneDecodingShareObjects(t *testing.T) {
	f := newFixture(t, objects.DefaultConfig())
	f.paint("a", "red")
	decodesOfARead := func(h *objects.Handle) int64 {
		before := f.codec.decodes.Load()
		_, err := h.Shared(t.Context(), f.store.Records().Peek(prefix+"a"))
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

func TestAWriteOfTheSameBytesTakesNoRevision(t *testing.T) {
	f := newFixture(t, objects.DefaultConfig())
	f.paint("a", "red")
	f.paint("a", "red")
	assert.EqualValues(t, 2, f.head())
}
