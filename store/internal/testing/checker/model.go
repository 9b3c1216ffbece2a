package checker

import (
	"errors"
	"fmt"
	"slices"

	"github.com/anishathalye/porcupine"
	"k8s.io/apimachinery/pkg/watch"
)

// state is the whole database, in the sequential specification.
type state struct {
	head    int64
	objects [keyCount]object
}

func emptyState(head int64) state {
	s := state{head: head}
	for k := range s.objects {
		s.objects[k].key = key(k)
	}
	return s
}

func (s state) has(o object) bool {
	return s.objects[o.key] == o
}

// after returns what the change leaves at its key.
func (e event) after() object {
	if e.kind == watch.Deleted {
		return object{key: e.key}
	}
	return e.object
}

// apply returns the state after a change, and whether that change can come next.
func (s state) apply(change event) (state, bool) {
	old := s.objects[change.key]
	possible := change.rev == s.head+1 &&
		old.exists() == (change.kind != watch.Added) &&
		(change.kind != watch.Deleted || change.value == old.value)
	s.head, s.objects[change.key] = change.rev, change.after()
	return s, possible
}

// step returns the state after a call, and whether that call can come next.
func (s state) step(c *call) (_ state, possible bool) {
	if c.head != 0 && c.head != s.head || slices.ContainsFunc(c.notCurrent, s.has) {
		return s, false
	}
	for _, o := range c.found {
		if !s.has(o) {
			return s, false
		}
	}
	for _, change := range c.changes {
		s, possible = s.apply(change)
		if !possible {
			return s, false
		}
	}
	return s, true
}

func checkLinearizable(initial state, calls []call) error {
	model := porcupine.Model{
		Init: func() any { return initial },
		Step: func(s, c, _ any) (bool, any) {
			next, possible := s.(state).step(c.(*call))
			return possible, next
		},
	}
	operations := make([]porcupine.Operation, len(calls))
	for i := range calls {
		operations[i] = porcupine.Operation{Input: &calls[i], Call: int64(calls[i].begin), Return: int64(calls[i].end)}
	}
	switch porcupine.CheckOperationsTimeout(model, operations, progressTimeout) {
	case porcupine.Ok:
		return nil
	case porcupine.Unknown:
		return errors.New("the search for a linearization did not end: try fewer clients")
	}
	_, info := porcupine.CheckOperationsVerbose(model, operations, progressTimeout)
	return fmt.Errorf("the history is not linearizable: no order has a place for %v", firstLeftOut(calls, info))
}

// firstLeftOut returns the call at which the longest partial linearization stops.
func firstLeftOut(calls []call, info porcupine.LinearizationInfo) (first call) {
	var longest []int
	for _, partial := range slices.Concat(info.PartialLinearizations()...) {
		if len(partial) > len(longest) {
			longest = partial
		}
	}
	slices.Sort(longest)
	for i, c := range calls {
		if _, placed := slices.BinarySearch(longest, i); !placed && (first.end == 0 || c.end < first.end) {
			first = c
		}
	}
	return first
}
