// Package fake is a Kubernetes cluster for unit tests, in your process and in
// one line:
//
//	cluster := fake.New(t)
//	client := kubernetes.NewForConfigOrDie(cluster.Config())
//
// The clients are the real ones, and so are the request handlers behind them.
// So there are conflicts, selectors, pages, watches, finalizers, status and scale
// subresources, patches and server-side apply, for every built-in kind and for
// your own. There is no port, and a cluster runs inside testing/synctest.
//
// As in envtest, no controller or kubelet runs, but for the garbage collector
// that [WithGarbageCollection] starts. Unlike envtest, it neither defaults nor
// validates the spec of a built-in kind. [WithAdmission] lets you, and package
// store/kubetest gives the same cluster with Kubernetes' own rules.
//
// A test can make requests fail ([Cluster.Inject]), disturb watches
// ([Cluster.HoldWatches]) and see what was asked ([Cluster.Requests]). One
// written for client-go's fake clientset needs only [Cluster.BackClientset].
//
// In a test binary, apimachinery's HandleError skips its pause of a millisecond when
// it is called inside a synctest bubble, where the pause would last for decades.
// The package changes nothing else in the process, and nothing in other programs.
package fake
