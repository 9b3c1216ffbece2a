package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/apis/example"
	"k8s.io/apiserver/pkg/storage"
	storagetesting "k8s.io/apiserver/pkg/storage/testing"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

const storedPrefix = "test!"

// hookedStorage is a storage with the hooks that upstream's suite asks for.
// docs/apiserver.md says what each does.
type hookedStorage struct {
	storage.Interface

	t           *testing.T
	db          *store.DB
	codec       *failingCodec
	transformer *storagetesting.PrefixTransformer
}

func newHookedStorage(t *testing.T, db *store.DB) *hookedStorage {
	s := &hookedStorage{t: t, db: db, codec: &failingCodec{Codec: PodCodec}, transformer: storagetesting.NewPrefixTransformer([]byte(storedPrefix), false)}
	s.Interface, _ = NewStorage(t, db, s.codec, s.transformer)
	return s
}

// WithCompaction returns a storage on db, and the suite's hook that compacts it.
func WithCompaction(t *testing.T, db *store.DB) (storage.Interface, storagetesting.Compaction) {
	s := newHookedStorage(t, db)
	return s, s.compact
}

// useTransformer goes on with a new storage on the same data, as a server restarted with
// another transformer would.
func (s *hookedStorage) useTransformer(transformer value.Transformer) (revert func()) {
	s.Interface, _ = NewStorage(s.t, s.db, s.codec, transformer)
	return func() { s.useTransformer(s.transformer) }
}

// UnderlyingStorage would be the one behind a cacher.
func (s *hookedStorage) UnderlyingStorage() storage.Interface {
	return s.Interface
}

func (s *hookedStorage) UpdatePrefixTransformer(modify storagetesting.PrefixTransformerModifier) func() {
	return s.useTransformer(modify(storagetesting.NewPrefixTransformer([]byte(storedPrefix), false)))
}

func (s *hookedStorage) UpdateTransformer(modify storagetesting.TransformerModifier) func() {
	return s.useTransformer(onlyErrCorruptIsCorruption{modify(s.transformer)})
}

var errCorrupt = errors.New("bits flipped on disk")

// onlyErrCorruptIsCorruption presents the suite's "unexpected" errors as
// time-outs, which are the failures that the storage does not take for corruption.
type onlyErrCorruptIsCorruption struct {
	value.Transformer
}

func (t onlyErrCorruptIsCorruption) TransformFromStorage(ctx context.Context, data []byte, key value.Context) ([]byte, bool, error) {
	plain, stale, err := t.Transformer.TransformFromStorage(ctx, data, key)
	if err != nil && !errors.Is(err, errCorrupt) {
		err = fmt.Errorf("%w: %w", err, context.DeadlineExceeded)
	}
	return plain, stale, err
}

type failingCodec struct {
	runtime.Codec
	failing atomic.Bool
}

func (c *failingCodec) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if c.failing.Load() {
		return nil, nil, errCorrupt
	}
	return c.Codec.Decode(data, defaults, into)
}

// StoredBytes returns the value at key, as the log has it.
func StoredBytes(t *testing.T, db *store.DB, key string) []byte {
	t.Helper()
	r, _, err := storetest.Inside(db).Records().Get(t.Context(), key, 0)
	require.NoError(t, err)
	require.NotNil(t, r, key)
	return r.Value
}

func (s *hookedStorage) validateKey(_ context.Context, t *testing.T, key string) {
	data, prefixed := bytes.CutPrefix(StoredBytes(t, s.db, key), []byte(storedPrefix))
	require.True(t, prefixed)
	obj, err := runtime.Decode(PodCodec, data)
	require.NoError(t, err)
	assert.Empty(t, obj.(*example.Pod).ResourceVersion)
	assert.Empty(t, obj.(*example.Pod).GetSelfLink())
}

func (s *hookedStorage) increaseRV(ctx context.Context, t *testing.T) int64 {
	unrelated, err := store.NewCollection(s.db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"})
	require.NoError(t, err)
	created, err := unrelated.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", GenerateName: "c"}})
	require.NoError(t, err)
	version, err := rv.Parse(created.ResourceVersion)
	require.NoError(t, err)
	return version.Revision()
}

// compact first spends a revision, as the suite expects: etcd's compactor writes a marker.
func (s *hookedStorage) compact(ctx context.Context, t *testing.T, version string) {
	s.increaseRV(ctx, t)
	require.NoError(t, s.db.Compact(ctx, version))
}

// validateReads checks that a page reads no more objects than it has to look at.
// It may read fewer, as some are decoded already.
func (s *hookedStorage) validateReads(t *testing.T, _, objects uint64) {
	assert.LessOrEqual(t, s.transformer.GetReadsAndReset(), objects)
}
