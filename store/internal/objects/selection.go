package objects

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/secondary"
)

// Selection picks objects.
type Selection struct {
	Scope mvcc.Scope
	// Match, if set, must accept an object. It must not alter it.
	Match func(runtime.Object) bool
	// Term, if set, is an indexed value without which Match accepts no object. It only saves work.
	Term *secondary.Term
}

// selects reports whether s matches obj, which is the object in r.
func (s Selection) selects(r *record.Record, obj runtime.Object) (bool, error) {
	if s.Match == nil {
		return true, nil
	}
	matches, err := s.matches(obj)
	if err != nil {
		return false, &UnreadableError{Key: r.Key, Rev: r.Rev, Err: err}
	}
	return matches, nil
}

// readIfSelected returns the object in r, as read gives it, or the zero Item if s does not match it.
func (s Selection) readIfSelected(ctx context.Context, r *record.Record, read func(context.Context, *record.Record) (Item, error)) (Item, error) {
	item, err := read(ctx, r)
	if err != nil {
		return Item{}, err
	}
	selected, err := s.selects(r, item.Object)
	if !selected {
		return Item{}, err
	}
	return item, nil
}

func (s Selection) matches(obj runtime.Object) (_ bool, err error) {
	defer errs.Recover(&err, "the function of a field")
	return s.Match(obj), nil
}

// usesIndex is false for a single key, which needs none.
func (s Selection) usesIndex() bool {
	return s.Term != nil && !s.Scope.Single
}
