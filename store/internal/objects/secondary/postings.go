package secondary

import (
	"slices"
	"strings"

	"github.com/logbook/logbook/store/internal/base/ordered"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// postings is the content of the indexes: for each value, the keys that have it.
type postings struct {
	sets       []ordered.Set[posting] // one for each index
	terms      map[string][]Term      // of each key
	unknown    ordered.Set[posting]   // the keys whose values are unknown, under the empty value
	unreadable map[string]entry       // those of them whose objects could not be read
}

type posting struct {
	value, key string
}

func (p posting) before(other posting) bool {
	if order := strings.Compare(p.value, other.value); order != 0 {
		return order < 0
	}
	return p.key < other.key
}

// entry is what one version of an object means to the indexes.
type entry struct {
	key        string
	terms      []Term         // nil if it is deleted, or with err
	err        error          // why the values are unknown
	unreadable *record.Record // set if err is from reading the object, which may work later
}

func newPostings(indexes int) *postings {
	p := &postings{terms: map[string][]Term{}, unknown: ordered.NewSet(posting.before), unreadable: map[string]entry{}}
	for range indexes {
		p.sets = append(p.sets, ordered.NewSet(posting.before))
	}
	return p
}

func (p *postings) apply(e entry) {
	if e.err != nil {
		p.unknown.Put(posting{key: e.key})
	} else {
		p.unknown.Delete(posting{key: e.key})
	}
	if e.unreadable != nil {
		p.unreadable[e.key] = e
	} else {
		delete(p.unreadable, e.key)
	}

	old := p.terms[e.key]
	if slices.Equal(old, e.terms) {
		return
	}
	for _, term := range old {
		p.sets[term.Index].Delete(posting{term.Value, e.key})
	}
	for _, term := range e.terms {
		p.sets[term.Index].Put(posting{term.Value, e.key})
	}
	if e.terms == nil {
		delete(p.terms, e.key)
	} else {
		p.terms[e.key] = e.terms
	}
}

// lookup returns the first keys in scope from start on that have term or may have
// it, and the start of the next lookup, which is empty at the end.
func (p *postings) lookup(term Term, scope mvcc.Scope, start string, limit int) (keys []string, next string) {
	keys = firstKeys(p.sets[term.Index], term.Value, scope, start, limit+1)
	if p.unknown.Len() > 0 {
		keys = append(keys, firstKeys(p.unknown, "", scope, start, limit+1)...)
		slices.Sort(keys)
	}
	if len(keys) > limit {
		return keys[:limit], keys[limit]
	}
	return keys, ""
}

func firstKeys(set ordered.Set[posting], value string, scope mvcc.Scope, start string, limit int) (keys []string) {
	for item := range set.From(posting{value, max(start, scope.Key)}) {
		if len(keys) == limit || item.value != value || !strings.HasPrefix(item.key, scope.Key) {
			break
		}
		if scope.Contains(item.key) {
			keys = append(keys, item.key)
		}
	}
	return keys
}
