// Package apistorage is the storage of a k8s.io/apiserver server, in place of
// etcd and the cacher.
//
// [Configure] sets up a server's config in one call. [Decorator] is the piece
// below it, for a server with a RESTOptionsGetter of its own.
//
// Keys and stored bytes are the ones that etcd would hold, so a
// [store.Collection] in the same process can read, watch and write what the
// server serves. Every read is consistent, and every result is a private copy
// unless [WithSharedListItems] says otherwise.
package apistorage
