// Package dynamic reads and fills a database without the program that wrote it.
// The logbook command is built on it.
//
// A database keeps a catalogue of its resources, which [Resources] lists. Name
// one as you would to kubectl, and its objects come as unstructured, whether they
// are stored as protobuf, JSON or CBOR:
//
//   - [Objects] gives a snapshot, and [Changes] what has happened, across resources;
//   - [History] gives the versions of one object;
//   - [Open] gives an ordinary collection, to page, watch or write.
//
// A [View] has the calls that read as methods, and more of them. [ViewOf] gives one of
// a DB, and package admin one of a database that another process has open.
//
//   - [View.Follow] yields changes as they are made;
//   - [View.Events] tells what happened to an object and to what it owns. [Summarize]
//     counts those Events by reason, and [View.WriteEventsHTML] draws them on a web page.
//
// [Import] stores what [Read] finds in kubectl's files, all or nothing, and
// [ImportNew] makes a database of it. [Export] writes such a file.
//
// Each object comes in the API version that it is stored in, so the versions of
// a resource may be mixed. Only CustomResourceDefinitions are converted, to v1.
// Two things cannot be read: what an apiserver encrypts, and the protobuf of a
// kind that is not built into Kubernetes.
package dynamic
