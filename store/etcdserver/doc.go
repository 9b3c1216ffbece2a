// Package etcdserver serves a DB over etcd's v3 gRPC protocol, so that a
// kube-apiserver that knows only etcd can run on Logbook.
//
//	listener, err := net.Listen("unix", "/run/logbook.sock")
//	...
//	err = etcdserver.Serve(ctx, db, listener, etcdserver.Config{})
//
// It serves the calls that Kubernetes and etcdctl's everyday commands make, with etcd's
// answers and errors. Any other call fails with the code Unimplemented and a reason.
// Keys and values are stored as package apistorage stores them, so collections, package
// dynamic and the logbook command can read a cluster's objects.
//
// The one difference that a client can see in the data is that each change of a key has a
// revision of its own. docs/serve.md has the whole comparison, and the command "logbook serve".
package etcdserver
