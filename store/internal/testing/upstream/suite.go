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

type upstreamTest func(context.Context, *testing.T, *subject)

func plain(test func(context.Context, *testing.T, storage.Interface)) upstreamTest {
	return func(ctx context.Context, t *testing.T, s *subject) { test(ctx, t, s) }
}

var upstreamTests = map[string]upstreamTest{
	"RunTestCreateWithTTL":                                    plain(suite.RunTestCreateWithTTL),
	"RunTestCreateWithKeyExist":                               plain(suite.RunTestCreateWithKeyExist),
	"RunTestGet":                                              plain(suite.RunTestGet),
	"RunTestUnconditionalDelete":                              plain(suite.RunTestUnconditionalDelete),
	"RunTestConditionalDelete":                                plain(suite.RunTestConditionalDelete),
	"RunTestDeleteWithSuggestion":                             plain(suite.RunTestDeleteWithSuggestion),
	"RunTestDeleteWithSuggestionAndConflict":                  plain(suite.RunTestDeleteWithSuggestionAndConflict),
	"RunTestDeleteWithConflict":                               plain(suite.RunTestDeleteWithConflict),
	"RunTestDeleteWithSuggestionOfDeletedObject":              plain(suite.RunTestDeleteWithSuggestionOfDeletedObject),
	"RunTestValidateDeletionWithSuggestion":                   plain(suite.RunTestValidateDeletionWithSuggestion),
	"RunTestValidateDeletionWithOnlySuggestionValid":          plain(suite.RunTestValidateDeletionWithOnlySuggestionValid),
	"RunTestPreconditionalDeleteWithSuggestion":               plain(suite.RunTestPreconditionalDeleteWithSuggestion),
	"RunTestPreconditionalDeleteWithOnlySuggestionPass":       plain(suite.RunTestPreconditionalDeleteWithOnlySuggestionPass),
	"RunTestGetListRecursivePrefix":                           plain(suite.RunTestGetListRecursivePrefix),
	"RunTestGuaranteedUpdateWithTTL":                          plain(suite.RunTestGuaranteedUpdateWithTTL),
	"RunTestGuaranteedUpdateWithConflict":                     plain(suite.RunTestGuaranteedUpdateWithConflict),
	"RunTestGuaranteedUpdateWithSuggestionAndConflict":        plain(suite.RunTestGuaranteedUpdateWithSuggestionAndConflict),
	"RunTestListPaging":                                       plain(suite.RunTestListPaging),
	"RunTestNamespaceScopedList":                              plain(suite.RunTestNamespaceScopedList),
	"RunTestKeySchema":                                        plain(suite.RunTestKeySchema),
	"RunTestWatch":                                            plain(suite.RunTestWatch),
	"RunTestDeleteTriggerWatch":                               plain(suite.RunTestDeleteTriggerWatch),
	"RunTestWatchFromNonZero":                                 plain(suite.RunTestWatchFromNonZero),
	"RunTestDelayedWatchDelivery":                             plain(suite.RunTestDelayedWatchDelivery),
	"RunTestWatchContextCancel":                               plain(suite.RunTestWatchContextCancel),
	"RunTestWatcherTimeout":                                   plain(suite.RunTestWatcherTimeout),
	"RunTestWatchDeleteEventObjectHaveLatestRV":               plain(suite.RunTestWatchDeleteEventObjectHaveLatestRV),
	"RunTestWatchInitializationSignal":                        plain(suite.RunTestWatchInitializationSignal),
	"RunTestClusterScopedWatch":                               plain(suite.RunTestClusterScopedWatch),
	"RunTestNamespaceScopedWatch":                             plain(suite.RunTestNamespaceScopedWatch),
	"RunTestOptionalWatchBookmarksWithCorrectResourceVersion": plain(suite.RunTestOptionalWatchBookmarksWithCorrectResourceVersion),
	"RunSendInitialEventsBackwardCompatibility":               plain(suite.RunSendInitialEventsBackwardCompatibility),
	"RunWatchSemantics":                                       plain(suite.RunWatchSemantics),
	"RunWatchSemanticInitialEventsExtended":                   plain(suite.RunWatchSemanticInitialEventsExtended),
	"RunWatchListMatchSingle":                                 plain(suite.RunWatchListMatchSingle),
	"RunTestCreate": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestCreate(ctx, t, s, s.validateKey)
	},
	"RunTestGuaranteedUpdate": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestGuaranteedUpdate(ctx, t, s, s.validateKey)
	},
	"RunTestList": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestList(ctx, t, s, s.compact, false, nil)
	},
	"RunTestListInconsistentContinuation": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestListInconsistentContinuation(ctx, t, s, s.compact)
	},
	"RunTestWatchFromZero": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestWatchFromZero(ctx, t, s, s.compact)
	},
	"RunTestCompactRevision": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestCompactRevision(ctx, t, s, s.increaseRV, s.compact)
	},
	"RunTestConsistentList": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestConsistentList(ctx, t, s, s.increaseRV, false, true, false)
	},
	"RunTestGetListNonRecursive": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestGetListNonRecursive(ctx, t, s.increaseRV, s)
	},
	"RunOptionalTestProgressNotify": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunOptionalTestProgressNotify(ctx, t, s, s.increaseRV)
	},
	"RunTestListContinuation": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestListContinuation(ctx, t, s, s.validateReads)
	},
	"RunTestListPaginationRareObject": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestListPaginationRareObject(ctx, t, s, s.validateReads)
	},
	"RunTestListContinuationWithFilter": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestListContinuationWithFilter(ctx, t, s, s.validateReads)
	},
	"RunTestGuaranteedUpdateChecksStoredData": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestGuaranteedUpdateChecksStoredData(ctx, t, s)
	},
	"RunTestTransformationFailure": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestTransformationFailure(ctx, t, s)
	},
	"RunTestListResourceVersionMatch": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestListResourceVersionMatch(ctx, t, s)
	},
	"RunTestWatchError": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestWatchError(ctx, t, s)
	},
	"RunWatchErrorIsBlockingFurtherEvents": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunWatchErrorIsBlockingFurtherEvents(ctx, t, s)
	},
	"RunTestGetListWithErrorAggregation": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestGetListWithErrorAggregation(ctx, t, s, errCorrupt)
	},
	"RunTestGetListWithoutErrorAggregation": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestGetListWithoutErrorAggregation(ctx, t, s, errCorrupt)
	},
	"RunTestWatchWithUnsafeDelete": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestWatchWithUnsafeDelete(ctx, t, s, errCorrupt)
	},
	"RunTestDeleteExpectedTransformOrDecodeError": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestDeleteExpectedTransformOrDecodeError(ctx, t, s, s.codec.failing.Store)
	},
	"RunTestDeleteWithConflictAndMissingExpectedTransformOrDecodeError": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestDeleteWithConflictAndMissingExpectedTransformOrDecodeError(ctx, t, s, s.codec.failing.Store)
	},
	"RunTestDeleteWithSuggestionAndMissingExpectedTransformOrDecodeError": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestDeleteWithSuggestionAndMissingExpectedTransformOrDecodeError(ctx, t, s)
	},
	"RunTestStats": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestStats(ctx, t, s, PodCodec, s.transformer, true)
	},
	"RunTestWatchDispatchBookmarkEvents": func(ctx context.Context, t *testing.T, s *subject) {
		suite.RunTestWatchDispatchBookmarkEvents(ctx, t, s, true)
	},
}

// These expect an unreadable object to be a plain internal error, as it is with
// AllowUnsafeMalformedObjectDeletion off. The rest run with the default, on.
var withoutUnsafeDeletion = []string{"RunTestTransformationFailure", "RunTestGetListWithoutErrorAggregation"}

// Run runs each test on a new, empty DB from open, which also sees to closing it.
func Run(t *testing.T, open func(*testing.T, ...store.Option) *store.DB) {
	for _, name := range slices.Sorted(maps.Keys(upstreamTests)) {
		t.Run(name, func(t *testing.T) {
			if slices.Contains(withoutUnsafeDeletion, name) {
				featuretesting.SetFeatureGateDuringTest(t, feature.DefaultFeatureGate, features.AllowUnsafeMalformedObjectDeletion, false)
			}
			var options []store.Option
			if name == "RunOptionalTestProgressNotify" { // which waits 30 s for an unprompted bookmark
				options = append(options, store.WithBookmarkInterval(100*time.Millisecond))
			}
			upstreamTests[name](t.Context(), t, newSubject(t, open(t, options...)))
		})
	}
}
