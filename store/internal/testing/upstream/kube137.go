//go:build !kube138

package upstream

import (
	"context"
	"testing"

	suite "k8s.io/apiserver/pkg/storage/testing"
)

const fileOfThisVersion, testsInThisVersion = "kube137.go", 60

var testsOfThisVersion = map[string]upstreamTest{
	"RunTestList": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestList(ctx, t, s, s.compact, false, nil)
	},
	"RunTestGet": func(ctx context.Context, t *testing.T, s *hookedStorage) {
		suite.RunTestGet(ctx, t, longLived{s})
	},
	"RunTestWatchDeleteEventObjectHaveLatestRV": withoutHooks(suite.RunTestWatchDeleteEventObjectHaveLatestRV),
}
