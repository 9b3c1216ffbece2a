// Package kubetest is a test cluster with Kubernetes' own rules, in your process:
//
//	cluster := kubetest.New(t, fake.WithFiles("config/crd/bases"))
//	client := kubernetes.NewForConfigOrDie(cluster.Config())
//
// It is the cluster of package [fake], so it has faults, a record of requests, seeding, garbage
// collection and a clock, and it runs inside testing/synctest. Behind it are the registries and
// admission plugins of kube-apiserver 1.37. So built-in kinds are defaulted and validated, webhooks
// and admission policies apply, and there are users, RBAC and OpenAPI.
//
// As in envtest, no controller or kubelet runs, the ServiceAccount plugin is off, and a namespace must
// exist before its objects. docs/testing.md says how to move a suite over, and what differs.
//
// It is a module of its own, as it links k8s.io/kubernetes. That registers its feature gates and
// metrics in the process, and this package allows privileged containers there. Import it only from tests.
package kubetest
