package mvcc

import (
	"context"
	"math"
	"sync"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/mvcc/keyindex"
)

// Snapshot is a scope at one revision. It pins nothing: reading it fails once
// the floor has passed it.
type Snapshot struct {
	Scope Scope
	Rev   int64
	// Size is the number of objects, or -1 if it would take a scan to tell.
	Size int64
}

// Snapshot returns scope at exactly rev, or if exact is false, at the head,
// which must have reached rev.
func (r *Resource) Snapshot(ctx context.Context, scope Scope, rev int64, exact bool) (Snapshot, error) {
	e := r.engine
	needed := int64(math.MaxInt64)
	if exact {
		needed = rev
	}
	if err := e.catchUpTo(ctx, needed); err != nil {
		return Snapshot{}, err
	}
	e.mu.RLock()
	defer e.mu.RUnlock()
	switch {
	case rev > e.state.Head:
		return Snapshot{}, errs.TooNew(rev, e.state.Head)
	case !exact:
		rev = e.state.Head
	case rev < e.state.Floor:
		return Snapshot{}, errs.Expired(rev, e.state.Floor)
	}

	s := Snapshot{Scope: scope, Rev: rev, Size: -1}
	rest := scope.Key[len(r.prefix):]
	switch {
	case rev < r.LastRev() || scope.Single || scope.Name != "" || scope.End != "": // the resource's counts do not tell
	case rest == "":
		s.Size = r.usage.Objects
	case rest == r.namespaceOf(scope.Key):
		s.Size = r.namespaces[rest]
	}
	return s, nil
}

// Remaining returns how many objects of s are left after a page that took so
// many, from start up to next. It scans only for the first page of a list, and
// then only if the size of s is unknown: each page leaves its count for the next.
func (e *Engine) Remaining(ctx context.Context, s Snapshot, start, next string, taken int64) (int64, error) {
	count, known := s.Size, s.Size >= 0 && start <= s.Scope.Key
	if !known {
		count, known = e.counts.get(listSuffix{s.Scope, s.Rev, start})
	}
	if !known {
		var err error
		count, err = e.count(ctx, s, start)
		if err != nil {
			return 0, err
		}
	}
	e.counts.put(listSuffix{s.Scope, s.Rev, next}, count-taken)
	return count - taken, nil
}

func (e *Engine) count(ctx context.Context, s Snapshot, start string) (count int64, err error) {
	e.countScans.Add(1)
	countIfPresent := func(chain *keyindex.Chain) bool {
		if chain.At(s.Rev) != 0 {
			count++
		}
		return true
	}
	for more := true; more && err == nil; {
		err = e.viewAt(ctx, s.Rev, func() { start, more = e.walkWhile(s.Scope, start, s.Rev, chunkKeys, countIfPresent) })
	}
	return count, err
}

// listSuffix is the keys of a snapshot from start on.
type listSuffix struct {
	scope Scope
	rev   int64
	start string
}

// countCache remembers the sizes of recent suffixes. A continue token cannot carry
// one, as it must be the very token that kube-apiserver would give.
type countCache struct {
	mu           sync.Mutex
	newer, older map[listSuffix]int64
}

func (c *countCache) get(suffix listSuffix) (int64, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	count, ok := c.newer[suffix]
	if !ok {
		count, ok = c.older[suffix]
	}
	return count, ok
}

func (c *countCache) put(suffix listSuffix, count int64) {
	const generationSize = 2048
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.newer == nil || len(c.newer) == generationSize {
		c.newer, c.older = map[listSuffix]int64{}, c.newer
	}
	c.newer[suffix] = count
}
