// Package store is an embedded, versioned store for Kubernetes objects: what
// etcd and the apiserver's watch cache do together, in your own process.
//
// A [DB] is a directory, or memory. A [Collection] is the objects of one
// resource in it, as a Go type. Every change, in any collection, takes the next
// resourceVersion, and the DB keeps the last few minutes of changes. So there
// are three ways to read from a version:
//
//   - [Collection.List] gives a whole snapshot: one not older than the version,
//     or the one exactly at it. The version never filters the items.
//   - [Collection.Changes] gives what has happened since, and ends.
//   - [Collection.Watch] gives what has happened since, and goes on.
//
// [DB.Transact] reads and writes several objects at once, and [Collection.Consume]
// acts on each change exactly once. docs/collections.md is a guide to all of it.
//
// Compaction forgets old changes. The oldest version still served is the floor;
// asking for an older one fails with a 410, and the cure is to list again.
//
// A write that has returned is on disk and is seen by every later read. Every
// object that you receive is your own copy, and none that you pass is altered
// or kept. Errors are API statuses: test them with apierrors.IsNotFound,
// IsConflict, IsResourceExpired and their siblings.
//
// Live objects are held in memory, and one process at a time can write to a
// directory; package etcd opens a DB that several share. Everything here but a
// [Tx] is safe for concurrent use.
package store
