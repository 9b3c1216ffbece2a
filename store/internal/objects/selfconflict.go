package objects

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/mvcc"
)

// A function that is given to Transact or Modify can make a plain write of something that it has read. It
// then conflicts with itself at every attempt, and writes each time. Nothing but its goroutine tells that
// write from a rival's, so once a writer has lost a few times, the writes of its goroutine are traced.
const conflictsBeforeTracing = 3

// maxSelfConflicts allows for a function that writes once, as in "create it if it is missing".
const maxSelfConflicts = 1

// tracers is the writers whose goroutines are traced.
type tracers struct {
	count       atomic.Int64 // for a check with no lock
	byGoroutine sync.Map     // of *tracer
}

// tracer is used only by the goroutine that it traces.
type tracer struct {
	goroutine string
	written   map[string]bool // the keys, since the last conflict

	selfConflicts int // in a row
}

// start returns nil if the goroutine is traced already, for a writer further up its stack.
func (all *tracers) start() *tracer {
	t := &tracer{goroutine: goroutineID(), written: map[string]bool{}}
	if _, taken := all.byGoroutine.LoadOrStore(t.goroutine, t); taken {
		return nil
	}
	all.count.Add(1)
	return t
}

func (all *tracers) stop(t *tracer) {
	all.byGoroutine.Delete(t.goroutine)
	all.count.Add(-1)
}

// noteCommit is called by the goroutine that has committed ops.
func (all *tracers) noteCommit(ops []mvcc.Op) {
	if all.count.Load() == 0 {
		return
	}
	t, isTraced := all.byGoroutine.Load(goroutineID())
	for _, op := range ops {
		if isTraced && op.Action != mvcc.Check {
			t.(*tracer).written[op.Key] = true
		}
	}
}

// goroutineID returns the "goroutine 7" of a stack trace that begins "goroutine 7 [running]:".
func goroutineID() string {
	var trace [40]byte
	id, _, _ := bytes.Cut(trace[:runtime.Stack(trace[:], false)], []byte(" ["))
	return string(id)
}

// noteConflict is given the keys that have spoilt an attempt. It fails if the writer's own function keeps changing them.
func (t *tracer) noteConflict(changed []string) error {
	defer clear(t.written)
	own := slices.IndexFunc(changed, func(key string) bool { return t.written[key] })
	if own < 0 {
		t.selfConflicts = 0
		return nil
	}
	t.selfConflicts++
	if t.selfConflicts <= maxSelfConflicts {
		return nil
	}
	return apierrors.NewBadRequest(fmt.Sprintf(
		"the function conflicts with itself: it depends on %q, and keeps changing it by writes of its own, which have been committed. "+
			"In Transact, write through Collection.In(tx); in Modify, only alter the object", changed[own]))
}
