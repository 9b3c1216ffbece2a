// Package mirror follows one resource in several clusters into one local
// collection, where each object has one ordinary version. So Get, List, paging,
// Watch and any number of informers agree, across clusters too.
//
// There are three kinds of [Mirror]:
//
//   - [New] holds what its sources hold;
//   - [NewArchive] also keeps what they have deleted;
//   - [NewEventArchive] keeps their Events, and folds the repeats with exact counts.
//
// The object "web" of the source "east" keeps its namespace and is named
// "east.web". [OriginOf] tells where it came from, and [SourceLabel] selects by source.
//
// How far each source has been read, its position, is stored in the same transaction as its
// changes, and every transaction checks it. So a mirror resumes after a crash
// with no gap or repeat, and several mirrors of a source can share one DB.
//
// A mirror writes nothing to its sources. Do not write to its copies either:
// the next change or list of their source undoes that.
package mirror
