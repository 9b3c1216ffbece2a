//go:build staging

package kubetest

// k8s.io/kubernetes requires the modules of its own repository at v0.0.0, which does not exist. This
// module requires each at a real version, so its users need no replace. These imports keep "go mod tidy"
// from dropping the two that nothing else requires. The file is never compiled.
import (
	_ "k8s.io/cri-streaming/pkg/streaming/remotecommand"
	_ "k8s.io/sample-apiserver/pkg/apis/wardle"
)
