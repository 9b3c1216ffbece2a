//go:build !kube138

package upstream

import suite "k8s.io/apiserver/pkg/storage/testing"

const fileOfThisVersion, testsInThisVersion = "kube137.go", 60

var testsOfThisVersion = map[string]upstreamTest{
	"RunTestGet": withoutHooks(suite.RunTestGet),
	"RunTestWatchDeleteEventObjectHaveLatestRV": withoutHooks(suite.RunTestWatchDeleteEventObjectHaveLatestRV),
}
