// Package upstream runs the storage tests of k8s.io/apiserver against apistorage, on any log.
package upstream

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/storage"
	suite "k8s.io/apiserver/pkg/storage/testing"
	"k8s.io/apiserver/pkg/util/feature"
	featuretesting "k8s.io/component-base/featuregate/testing"

	"github.com/logbook/logbook/store"
)

type upstreamTest func(context.Context, *testing.T, *hookedStorage)

func withoutHooks(test func(context.Context, *testing.T, storage.Interface)) upstreamTest {
	return func(ctx context.Context, t *testing.T, s *hookedStorage) { test(ctx, t, s) }
}

// upstreamTests returns the tests of the version of k8s.io/apiserver that is linked, by name.
func upstreamTests() map[string]upstreamTest {
	all := maps.Clone(commonTests)
	maps.Copy(all, testsOfThisVersion)
	return all
}

var commonTests = map[string]upstreamTest{
	"RunTestCreateWithTTL":                                    withoutHooks(suite.RunTestCreateWithTTL),
	"RunTestCreateWithKeyExist":                               withoutHooks(suite.RunTestCreateWithKeyExist),
	"RunTestUnconditionalDelete":                              withoutHooks(suite.RunTestUnconditionalDelete),
	"RunTestConditionalDelete":                                withoutHooks(suite.RunTestConditionalDelete),
	"RunTestDeleteWithSuggestion":                             withoutHooks(suite.RunTestDeleteWithSuggestion),
	"RunTestDeleteWithSuggestionAndConflict":                  withoutHooks(suite.RunTestDeleteWithSuggestionAndConflict),
	"RunTestDeleteWithConflict":                               withoutHooks(suite.RunTestDeleteWithConflict),
	"RunTestDeleteWithSuggestionOfDeletedObject":              withoutHooks(suite.RunTestDeleteWithSuggestionOfDeletedObject),
	"RunTestValidateDeletionWithSuggestion":                   withoutHooks(suite.RunTestValidateDeletionWithSuggestion),
	"RunTestValidateDeletionWithOnlySuggestionValid":          withoutHooks(suite.RunTestValidateDeletionWithOnlySuggestionValid),
	"RunTestPreconditionalDeleteWithSuggestion":               withoutHooks(suite.RunTestPreconditionalDeleteWithSuggestion),
	"RunTestPreconditionalDeleteWithOnlySuggestionPass":       withoutHooks(suite.RunTestPreconditionalDeleteWithOnlySuggestionPass),
	"RunTestGetListRecursivePrefix":                           withoutHooks(suite.RunTestGetListRecursivePrefix),
	"RunTestGuaranteedUpdateWithTTL":                          withoutHooks(suite.RunTestGuaranteedUpdateWithTTL),
	"RunTestGuaranteedUpdateWithConflict":                     withoutHooks(suite.RunTestGuaranteedUpdateWithConflict),
	"RunTestGuaranteedUpdateWithSuggestionAndConflict":        withoutHooks(suite.RunTestGuaranteedUpdateWithSuggestionAndConflict),
	"RunTestListPaging":                                       withoutHooks(suite.RunTestListPaging),
	"RunTestNamespaceScopedList":                              withoutHooks(suite.RunTestNamespaceScopedList),
	"RunTestKeySchema":                                        withoutHooks(suite.RunTestKeySchema),
	"RunTestWatch":                                            withoutHooks(suite.RunTestWatch),
	"RunTestDeleteTriggerWatch":                               withoutHooks(suite.RunTestDeleteTriggerWatch),
	"RunTestWatchFromNonZero":                                 withoutHooks(suite.RunTestWatchFromNonZero),
	"RunTestDelayedWatchDelivery":                             withoutHooks(suite.RunTestDelayedWatchDelivery),
	"RunTestWatchContextCancel":                               withoutHooks(suite.RunTestWatchContextCancel),
	"RunTestWatcherTimeout":                                   withoutHooks(suite.RunTestWatcherTimeout),
	"RunTestWatchInitializationSignal":                        withoutHooks(suite.RunTestWatchInitializationSignal),
	"RunTestClusterScopedWatch":                               withoutHooks(suite.RunTestClusterScopedWatch),
	"RunTestNamespaceScopedWatch":                             withoutHooks(suite.RunTestNamespaceScopedWatch),
	"RunTestOptionalWatchBookmarksWithCorrectResourceVersion": withoutHooks(suite.RunTestOptionalWatchBookmarksWithCorrectResourceVersion),
	"RunSendInitialEventsBackwardCompatibility":               withoutHooks(suite.RunSendInitialEventsBackwardCompatibility),
	"RunWatchSemantics":                                       withoutHooks(suite.RunWatchSemantics),
	"RunWatchSemanticInitialEventsExtended":                   withoutHooks(suite.RunWatchSemanticInitialEventsExtended),
	"RunWatchListMatchSingle":                                 withoutHooks(suite.RunWatchListMatchSingle),
	"RunTestCreate": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestCreate(ctx, t, s, s.validateKey)
	},
	"RunTestGuaranteedUpdate": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestGuaranteedUpdate(ctx, t, s, s.validateKey)
	},
	"RunTestListInconsistentContinuation": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestListInconsistentContinuation(ctx, t, s, s.compact)
	},
	"RunTestWatchFromZero": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestWatchFromZero(ctx, t, s, s.compact)
	},
	"RunTestCompactRevision": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestCompactRevision(ctx, t, s, s.increaseRV, s.compact)
	},
	"RunTestConsistentList": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestConsistentList(ctx, t, s, s.increaseRV, false, true, false)
	},
	"RunTestGetListNonRecursive": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestGetListNonRecursive(ctx, t, s.increaseRV, s)
	},
	"RunOptionalTestProgressNotify": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunOptionalTestProgressNotify(ctx, t, s, s.increaseRV)
	},
	"RunTestListContinuation": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestListContinuation(ctx, t, s, s.validateReads)
	},
	"RunTestListPaginationRareObject": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestListPaginationRareObject(ctx, t, s, s.validateReads)
	},
	"RunTestListContinuationWithFilter": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestListContinuationWithFilter(ctx, t, s, s.validateReads)
	},
	"RunTestGuaranteedUpdateChecksStoredData": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestGuaranteedUpdateChecksStoredData(ctx, t, s)
	},
	"RunTestTransformationFailure": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestTransformationFailure(ctx, t, s)
	},
	"RunTestListResourceVersionMatch": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestListResourceVersionMatch(ctx, t, s)
	},
	"RunTestWatchError": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestWatchError(ctx, t, s)
	},
	"RunWatchErrorIsBlockingFurtherEvents": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunWatchErrorIsBlockingFurtherEvents(ctx, t, s)
	},
	"RunTestGetListWithErrorAggregation": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestGetListWithErrorAggregation(ctx, t, s, errCorrupt)
	},
	"RunTestGetListWithoutErrorAggregation": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestGetListWithoutErrorAggregation(ctx, t, s, errCorrupt)
	},
	"RunTestWatchWithUnsafeDelete": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestWatchWithUnsafeDelete(ctx, t, s, errCorrupt)
	},
	"RunTestDeleteExpectedTransformOrDecodeError": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestDeleteExpectedTransformOrDecodeError(ctx, t, s, s.codec.failing.Store)
	},
	"RunTestDeleteWithConflictAndMissingExpectedTransformOrDecodeError": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestDeleteWithConflictAndMissingExpectedTransformOrDecodeError(ctx, t, s, s.codec.failing.Store)
	},
	"RunTestDeleteWithSuggestionAndMissingExpectedTransformOrDecodeError": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestDeleteWithSuggestionAndMissingExpectedTransformOrDecodeError(ctx, t, s)
	},
	"RunTestStats": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestStats(ctx, t, s, PodCodec, s.transformer, true)
	},
	"RunTestWatchDispatchBookmarkEvents": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestWatchDispatchBookmarkEvents(ctx, t, s, true)
	},
}

// These expect an unreadable object to be a plain internal error, as it is with
// AllowUnsafeMalformedObjectDeletion off. The rest run with the default, on.
var withoutUnsafeDeletion = []string{"RunTestTransformationFailure", "RunTestGetListWithoutErrorAggregation", "RunTestOptimisticConcurrency"}

// Run runs each test on a new, empty DB from open, which also arranges to close it.
func Run(t *testing.T, open func(*testing.T, ...store.Option) *store.DB) {
	for _, name := range slices.Sorted(maps.Keys(upstreamTests())) {
		t.Run(name, func(t *testing.T) {
			if slices.Contains(withoutUnsafeDeletion, name) {
				featuretesting.SetFeatureGateDuringTest(t, feature.DefaultFeatureGate, features.AllowUnsafeMalformedObjectDeletion, false)
			}
			var options []store.Option
			if name == "RunOptionalTestProgressNotify" { // which waits 30 s for an unprompted bookmark
				options = append(options, store.WithBookmarkInterval(100*time.Millisecond))
			}
			upstreamTests()[name](t.Context(), t, newHookedStorage(t, open(t, options...)))
		})
	}
}
