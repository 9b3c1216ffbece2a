// Package etcd keeps a store's log on an etcd cluster, so that several processes
// can serve one database.
//
// [Open] returns an ordinary [store.DB]: collections, series, mirror and
// apistorage work on it unchanged. etcd holds the data and orders the writes.
// Each replica keeps all of it in memory, and all show the same versions, so a
// list or a watch begun on one can go on at another. It needs etcd 3.4 or later.
//
// [Restore] moves a database from a directory to etcd, and [store.DB.Backup]
// moves it back. [Import] and [Export] move an apiserver's data from and to a
// plain etcd, where each object is a key of its own.
package etcd
