package decodecache

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/base/record"
)

// ReadBack is what a writer got by decoding the bytes that it is about to commit.
type ReadBack struct {
	Key    string
	Value  []byte
	Object runtime.Object // with no version yet

	taken atomic.Bool
}

// IsTaken reports whether a reader has taken b.
func (b *ReadBack) IsTaken() bool {
	return b.taken.Load()
}

// ReadBacks passes read-backs from writers to the first reader of each change. A watcher
// can see a change before its writer knows the revision, so they are matched by key and bytes.
type ReadBacks struct {
	mu    sync.Mutex
	byKey map[string][]*ReadBack
}

// Offer makes b available until it is taken or withdrawn.
func (s *ReadBacks) Offer(b *ReadBack) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey == nil {
		s.byKey = map[string][]*ReadBack{}
	}
	s.byKey[b.Key] = append(s.byKey[b.Key], b)
}

// Take returns an object with the content of r, which is now the caller's, or nil.
func (s *ReadBacks) Take(r *record.Record) runtime.Object {
	b := s.removeFirst(r.Key, func(b *ReadBack) bool { return bytes.Equal(b.Value, r.Value) })
	if b == nil {
		return nil
	}
	b.taken.Store(true)
	return b.Object
}

// Withdraw removes b if it has not been taken.
func (s *ReadBacks) Withdraw(b *ReadBack) {
	s.removeFirst(b.Key, func(other *ReadBack) bool { return other == b })
}

func (s *ReadBacks) removeFirst(key string, matches func(*ReadBack) bool) *ReadBack {
	s.mu.Lock()
	defer s.mu.Unlock()
	offered := s.byKey[key]
	i := slices.IndexFunc(offered, matches)
	if i < 0 {
		return nil
	}
	b := offered[i]
	if len(offered) == 1 {
		delete(s.byKey, key)
	} else {
		s.byKey[key] = slices.Delete(offered, i, i+1)
	}
	return b
}
