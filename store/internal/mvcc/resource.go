package mvcc

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/logbook/logbook/cache"
	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/base/invariant"
	"github.com/logbook/logbook/store/internal/base/record"
)

// Resource is the keys under one prefix, with their counts and their ring.
//
// It exists only in memory, from the time someone asks for it. The log knows
// nothing but keys, as etcd does, so data can move between the two as it is.
type Resource struct {
	engine       *Engine
	prefix       string
	initialCount sync.Once
	feeds        feedSet

	// lastRev is at least the revision of the newest change. It is set with engine.mu held.
	lastRev atomic.Int64
	// countedFloor is the floor at the initial count. lastRev misses the deletions that compaction had dropped by then.
	countedFloor int64

	// Guarded by engine.mu.
	countedBelow string              // until ring is set, the counts cover only the keys below this
	ring         *cache.Ring[Change] // set once
	usage        Usage
	namespaces   map[string]int64 // the number of objects, by "namespace/"
	topicRings   map[*TopicRing]struct{}

	unpublished []cache.Entry[Change] // used only by Engine.applyAndPublish
}

// Usage is the size of the live objects of a resource.
type Usage struct {
	Objects    int64
	ValueBytes int64
}

// Resource returns the resource with the given prefix, which ends in a slash.
func (e *Engine) Resource(ctx context.Context, prefix string) (*Resource, error) {
	if !strings.HasSuffix(prefix, "/") {
		return nil, fmt.Errorf("the key prefix %q must end in a slash", prefix)
	}
	return e.resource(ctx, prefix)
}

func (e *Engine) resource(ctx context.Context, prefix string) (*Resource, error) {
	if err := e.tasks.CheckOpen(ctx); err != nil {
		return nil, err
	}
	e.mu.Lock()
	r := e.resources[prefix]
	if r == nil {
		r = &Resource{engine: e, prefix: prefix, namespaces: map[string]int64{}, topicRings: map[*TopicRing]struct{}{}}
		e.resources[prefix] = r
	}
	e.mu.Unlock()

	r.initialCount.Do(func() {
		for finished := false; !finished; {
			finished = r.countExisting()
		}
	})
	return r, nil
}

// countExisting counts a chunk of the existing keys, and after the last makes the ring.
func (r *Resource) countExisting() (finished bool) {
	e := r.engine
	e.mu.Lock()
	defer e.mu.Unlock()

	visited := 0
	for chain := range e.index.Chains(r.prefix, r.countedBelow) {
		visited++
		if visited > chunkKeys {
			r.countedBelow = chain.Key()
			return false
		}
		r.count(chain.Live(), +1)
		r.lastRev.Store(max(r.lastRev.Load(), chain.LastRev()))
	}
	r.countedFloor = e.state.Floor
	r.ring = cache.NewRing[Change](rv.FromRevision(r.lastRev.Load()), e.config.Ring)
	return true
}

// recount makes r describe a new index. The caller holds engine.mu.
func (r *Resource) recount() {
	e := r.engine
	r.countedBelow, r.usage, r.namespaces = "", Usage{}, map[string]int64{}
	r.lastRev.Store(e.state.Head)
	if r.ring == nil { // the initial count is under way, and starts again
		return
	}
	for chain := range e.index.Chains(r.prefix, "") {
		r.count(chain.Live(), +1)
	}
	r.ring.Skip(rv.FromRevision(e.state.Head))
}

// resourcesOf yields the resources that key is in. One may lie within another.
func (e *Engine) resourcesOf(key string) iter.Seq[*Resource] {
	return func(yield func(*Resource) bool) {
		for end := range len(key) + 1 {
			if end > 0 && key[end-1] != '/' { // the keyspace's prefix is empty
				continue
			}
			if r := e.resources[key[:end]]; r != nil && !yield(r) {
				return
			}
		}
	}
}

// noteChange counts a change that is being applied, and queues it for publish.
func (r *Resource) noteChange(c Change) {
	r.lastRev.Store(c.Rev)
	if r.ring != nil || c.Key < r.countedBelow {
		r.count(c.Prev, -1)
		r.count(c.Record, +1)
	}
	if r.ring != nil {
		r.unpublished = append(r.unpublished, c.ringEntry(r.topicsOf(c.Key)))
	}
}

func (r *Resource) count(live *record.Record, sign int64) {
	if live == nil || live.Deleted {
		return
	}
	r.usage.Objects += sign
	r.usage.ValueBytes += sign * int64(len(live.Value))
	if namespace := r.namespaceOf(live.Key); namespace != "" {
		if n := r.namespaces[namespace] + sign; n > 0 {
			r.namespaces[namespace] = n
		} else {
			delete(r.namespaces, namespace)
		}
	}
}

func (r *Resource) publish() {
	invariant.NoError(r.ring.Publish(r.unpublished...), "the committer's revisions ascend")
	clear(r.unpublished)
	r.unpublished = r.unpublished[:0]
}

// ClearRing frees the memory of recent changes. Feeds read those from the log instead.
func (r *Resource) ClearRing() {
	r.ring.Clear()
}

// Prefix returns what all the resource's keys begin with.
func (r *Resource) Prefix() string {
	return r.prefix
}

// Contains reports whether key is one of the resource's.
func (r *Resource) Contains(key string) bool {
	return strings.HasPrefix(key, r.prefix)
}

// LastRev returns a revision after which the resource has not changed.
func (r *Resource) LastRev() int64 {
	return r.lastRev.Load()
}

// Usage returns the current size of the resource.
func (r *Resource) Usage() Usage {
	r.engine.mu.RLock()
	defer r.engine.mu.RUnlock()
	return r.usage
}
