//go:build kube138

package upstream

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	suite "k8s.io/apiserver/pkg/storage/testing"

	"github.com/logbook/logbook/store/apistorage"
	"github.com/logbook/logbook/store/internal/kube/decorator"
)

const fileOfThisVersion, testsInThisVersion = "kube138.go", 66

var testsOfThisVersion = map[string]upstreamTest{
	"RunTestGet": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestGet(ctx, t, longLived{s}, s.increaseRV)
	},
	"RunTestUpdateOnce": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestUpdateOnce(ctx, t, s, "", PodCodec)
	},
	"RunTestDeleteOnce": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestDeleteOnce(ctx, t, s, "", PodCodec)
	},
	"RunTestOptimisticConcurrency": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		counted := newCountedStorage(s)
		suite.RunTestOptimisticConcurrency(ctx, t, counted, false, counted.recorder)
	},
	"RunTestWatchResync": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestWatchResync(ctx, t, s, false, false, s.compact, nil, nil)
	},
	"RunTestWatchMultiKeyTransaction": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestWatchMultiKeyTransaction(ctx, t, s, etcdClientOf(s.db))
	},
	"RunTestWatchDeleteEventObjectHaveLatestRV": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		for _, namespaced := range []bool{true, false} {
			for _, withoutPrevious := range []bool{true, false} {
				suite.RunTestWatchDeleteEventObjectHaveLatestRV(ctx, t, s, namespaced, withoutPrevious, nil)
			}
		}
	},
	"RunTestWatchWithoutPrevKVReverseError": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		errBadKey := errors.New("the key is of another shape")
		failing := s.reopenWith(func(a *decorator.Arguments) {
			a.ParseKey = func(string) (_, _ string, _ error) { return "", "", errBadKey }
		})
		suite.RunTestWatchWithoutPrevKVReverseError(ctx, t, failing, errBadKey)
	},
	// It expects etcd's last page, which is empty. With an index there is none, as with the cacher. RunTestCorrectness has indexes, and allows both.
	"RunTestList": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestList(ctx, t, s.reopenWith(func(a *decorator.Arguments) { a.Indexers = nil }), s.compact, false, nil)
	},
}

func (s *hookedStorage) reopenWith(change func(*decorator.Arguments)) storage.Interface {
	arguments := PodArguments((&storagebackend.Config{Codec: PodCodec, Transformer: s.transformer}).ForResource(Pods))
	change(&arguments)
	changed, _, err := decorator.Call(apistorage.Decorator(s.db), arguments)
	require.NoError(s.t, err)
	return changed
}
