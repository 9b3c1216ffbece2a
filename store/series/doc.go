// Package series keeps Kubernetes Events so that a storm of them costs almost
// nothing and every occurrence is counted once.
//
// [New] opens the Events of a DB, under both APIs. There are three ways in:
//
//   - a [Recorder], in place of client-go's recorders, which counts repeats and
//     writes each series at most once a second;
//   - [Events.Sink] and [Events.LegacySink], behind client-go's own broadcasters;
//   - the collections [Events.Core] and [Events.V1], for whole objects, and
//     [Events.Import] for those of another server.
//
// The first occurrence of an Event has no series. The second starts one with a
// count of 2, later ones raise it, and eventTime never changes.
//
// [Events.Fold] merges stored Events that differ only in name, and
// [Events.Timeline] reads Events in the order they last occurred.
package series
