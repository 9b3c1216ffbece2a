// Package apistorage is the storage of a k8s.io/apiserver server, in place of
// etcd and the cacher.
//
// Most servers want package apistorage/options, which has the flags and opens the DB. Below
// it, [Configure] sets up a server's config for a DB that you have opened. [Decorator] is
// the piece below that, for a server with a RESTOptionsGetter of its own.
//
// Keys and stored bytes are the ones that etcd would hold, so a
// [store.Collection] in the same process can read, watch and write what the
// server serves. Every read is consistent, and every result is a private copy
// unless [WithSharedListItems] says otherwise.
package apistorage
