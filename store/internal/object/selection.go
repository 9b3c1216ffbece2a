package object

import (
	"context"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/record"
)

// Selection picks objects.
type Selection struct {
	Scope engine.Scope
	// Match, if set, must accept an object. It must not alter it.
	Match func(runtime.Object) bool
	// Term, if set, holds for every object that Match accepts. It only saves work.
	Term *Term
}

// Term is a value of one of a handle's indexes.
type Term struct {
	Index int // in Layout.Indexes
	Value string
}

func (t Term) topic() string {
	return strconv.Itoa(t.Index) + "=" + t.Value
}

// pick returns the object in r, as read gives it, or nil if s does not match it.
func (s Selection) pick(ctx context.Context, r *record.Record, read func(context.Context, *record.Record) (runtime.Object, error)) (_ runtime.Object, err error) {
	obj, err := read(ctx, r)
	if err != nil || s.Match == nil {
		return obj, err
	}
	defer survivePanic(r, &err)
	if !s.Match(obj) {
		return nil, nil
	}
	return obj, nil
}

func (h *Handle) indexValues(r *record.Record, obj runtime.Object) (_ []string, err error) {
	defer survivePanic(r, &err)
	values := make([]string, len(h.Indexes))
	for i, index := range h.Indexes {
		if values[i], err = index(obj); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// survivePanic is deferred around a user's function. That may run in one of the
// store's goroutines, where the user could not recover.
func survivePanic(r *record.Record, err *error) {
	if cause := recover(); cause != nil {
		*err = &UnreadableError{Key: r.Key, Rev: r.Rev, Err: fmt.Errorf("the function of a field panicked: %v", cause)}
	}
}
