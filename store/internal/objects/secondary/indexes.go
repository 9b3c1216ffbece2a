// Package secondary keeps the secondary indexes of a resource. They tell a list
// which keys to read, and a write which watchers to wake.
//
// Indexes only save work. They may offer too many keys, never too few, and
// whenever they cannot answer, the list scans. Nothing here is stored.
package secondary

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// idleTime is how long an indexer outlives its last use, at least. It stops within twice that.
const idleTime = 10 * time.Minute

// Index gives the values by which an index finds an object. None is the same as the empty one.
type Index func(runtime.Object) ([]string, error)

// Term is a value of one index.
type Term struct {
	Index int // in Source.Indexes
	Value string
}

// TermsOf returns the terms of obj, of which there is at least one for each index.
func TermsOf(obj runtime.Object, indexes []Index) (_ []Term, err error) {
	defer errs.Recover(&err, "the function of a field")
	terms := make([]Term, 0, len(indexes))
	for i, index := range indexes {
		values, err := index(obj)
		if err != nil {
			return nil, err
		}
		if len(values) == 0 {
			terms = append(terms, Term{Index: i})
		}
		for _, value := range values {
			terms = append(terms, Term{i, value})
		}
	}
	return terms, nil
}

func (t Term) topic() string {
	return strconv.Itoa(t.Index) + "=" + t.Value
}

// Source is what is indexed.
type Source struct {
	Engine   *mvcc.Engine
	Resource *mvcc.Resource
	Indexes  []Index
	// Permanent keeps the indexer running once it has started, as writes would otherwise wait for each new build.
	Permanent bool
	// Read returns the object in a record, which is not to be altered. isChange says that watchers may want it too.
	Read func(ctx context.Context, r *record.Record, isChange bool) (runtime.Object, error)
	// AddWatchers is given 1 when the indexer begins to read each change, and -1 when it stops.
	AddWatchers func(delta int64)
}

// Indexes is the indexes of a source. One indexer serves all lists and watches:
// it starts with the first, and stops when none has used it for a while.
type Indexes struct {
	source   Source
	lifetime context.Context

	mu      sync.Mutex
	running *indexer // nil while stopped
	users   int      // the lists and watches under way
	used    bool     // since stopIfIdle last looked
}

// New returns indexes that can be used until lifetime ends.
func New(lifetime context.Context, source Source) *Indexes {
	return &Indexes{source: source, lifetime: lifetime}
}

// acquire returns the indexer, which keeps running until release is called.
func (x *Indexes) acquire() (*indexer, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.running == nil {
		started, err := startIndexer(x.lifetime, x.source, x.stopIfIdle)
		if err != nil {
			return nil, err
		}
		x.running = started
	}
	x.users++
	return x.running, nil
}

func (x *Indexes) release() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.users--
	x.used = true
}

// stopIfIdle is called by the indexer, which must stop if it returns true.
func (x *Indexes) stopIfIdle() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.users == 0 && !x.used && !x.source.Permanent {
		x.running = nil
	}
	x.used = false
	return x.running == nil
}

// Follow returns a feed that has every change in scope, after the given revision,
// of an object that has term before or after it. Call release once the feed is closed.
func (x *Indexes) Follow(scope mvcc.Scope, term Term, after int64) (_ *mvcc.Feed, release func(), err error) {
	ix, err := x.acquire()
	if err != nil {
		return nil, nil, err
	}
	ix.watchers.Add(1)
	return ix.ring.Follow(scope, term.topic(), after), func() {
		ix.watchers.Add(-1)
		x.release()
	}, nil
}

// Candidates yields, in key order from start on, records in scope at rev that include all that
// have term. It scans if the indexes cannot answer. If the caller expects to stop early, want says after how many.
func (x *Indexes) Candidates(ctx context.Context, scope mvcc.Scope, term Term, start string, rev int64, want int) iter.Seq2[*record.Record, error] {
	const maxKeys = 512
	if want <= 0 || want > maxKeys {
		want = maxKeys
	}
	return func(yield func(*record.Record, error) bool) {
		for from, limit := start, want; ; limit = min(2*limit, maxKeys) {
			keys, next, answered := x.keys(ctx, scope, term, from, rev, limit)
			if !answered {
				x.source.Engine.Scan(ctx, scope, from, rev, limit)(yield)
				return
			}
			for some := range slices.Chunk(keys, limit) { // so that old versions are not read far ahead
				for r, err := range x.source.Engine.GetAt(ctx, rev, some...) {
					if !yield(r, err) || err != nil {
						return
					}
				}
			}
			if next == "" {
				return
			}
			from = next
		}
	}
}

// keys returns the keys from start up to next that may have had term at rev: at
// most limit that have it now, and those whose version at rev has been replaced.
func (x *Indexes) keys(ctx context.Context, scope mvcc.Scope, term Term, start string, rev int64, limit int) (keys []string, next string, answered bool) {
	ix, err := x.acquire()
	if err != nil { // closed, which the scan reports
		return nil, "", false
	}
	defer x.release()

	var through int64
	answered = ix.withPostings(ctx, rev, func(p *postings, postingsThrough int64) {
		keys, next = p.lookup(term, scope, start, limit)
		through = postingsThrough
	})
	if !answered || through <= rev {
		return keys, next, answered
	}
	answered = x.source.Engine.VisitReplacedSince(rev, func(key string) {
		if start <= key && (next == "" || key < next) && scope.Contains(key) {
			keys = append(keys, key)
		}
	})
	slices.Sort(keys)
	return slices.Compact(keys), next, answered
}
