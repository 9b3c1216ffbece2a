package object

import (
	"slices"
	"strings"

	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/ordered"
)

// postings is the content of a handle's secondary indexes.
type postings struct {
	sets       []ordered.Set[posting] // one for each index
	values     map[string][]string    // of each key, one for each index
	unreadable map[string]bool        // the keys that might have any value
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

// indexed is what one change means to the indexes.
type indexed struct {
	key        string
	values     []string // nil if deleted or unreadable
	unreadable bool
}

func newPostings(indexes int) *postings {
	p := &postings{values: map[string][]string{}, unreadable: map[string]bool{}}
	for range indexes {
		p.sets = append(p.sets, ordered.NewSet(posting.before))
	}
	return p
}

func (p *postings) apply(change indexed) {
	if change.unreadable {
		p.unreadable[change.key] = true
	} else {
		delete(p.unreadable, change.key)
	}
	old := p.values[change.key]
	if slices.Equal(old, change.values) {
		return
	}
	for i, value := range old {
		p.sets[i].Delete(posting{value, change.key})
	}
	for i, value := range change.values {
		p.sets[i].Put(posting{value, change.key})
	}
	if change.values == nil {
		delete(p.values, change.key)
	} else {
		p.values[change.key] = change.values
	}
}

// lookup returns the first keys in scope from start on that have term, and
// where to go on; that is empty at the end.
func (p *postings) lookup(term Term, scope engine.Scope, start string) (keys []string, next string) {
	const chunkKeys = 512
	for item := range p.sets[term.Index].From(posting{term.Value, max(start, scope.Key)}) {
		if item.value != term.Value || !strings.HasPrefix(item.key, scope.Key) {
			break
		}
		if len(keys) == chunkKeys {
			return keys, item.key
		}
		if scope.Contains(item.key) {
			keys = append(keys, item.key)
		}
	}
	return keys, ""
}
