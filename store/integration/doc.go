// Package integration holds the tests that need a real etcd or kube-apiserver. It
// is a module of its own so that Logbook does not require etcd's server.
//
// The tests start what they need, on loopback. Those behind the build tag
// "kubernetes" need kube-apiserver and kube-controller-manager on PATH.
package integration
