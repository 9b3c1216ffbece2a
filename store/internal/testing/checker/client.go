package checker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store"
)

// client makes one call after another, each to any replica.
type client struct {
	actor
	lastSeen [keyCount]object // what it last learned of each key; often stale
}

// request makes a call, and notes in it what the answer implies. A definite
// refusal, such as a conflict, is an answer and no error.
type request func(context.Context, *connection, *call) error

func (c *client) work(ctx context.Context, disturbing func() bool) error {
	requests := []request{c.get, c.get, c.get, c.put, c.put, c.put, c.put, c.delete, c.transact, c.transact, c.listLatest, c.listExact}
	lastAnswer := time.Now()
	for answers := 0; ctx.Err() == nil && (answers < c.Calls || disturbing()); {
		if c.ReopenEvery > 0 && c.oneIn(c.ReopenEvery) {
			if err := c.reopen(ctx, c.anyReplica()); err != nil {
				return err
			}
		}
		next := requests[c.random.IntN(len(requests))]
		if c.oneIn(100) {
			next = c.compact
		}
		err := c.call(ctx, c.anyReplica(), next)
		switch {
		case err == nil:
			answers, lastAnswer = answers+1, time.Now()
		case c.unlessExpected(err) != nil:
			return err
		case time.Since(lastAnswer) > progressTimeout:
			return fmt.Errorf("no call has been answered for %v: %w", progressTimeout, err)
		default:
			pause()
		}
	}
	return nil
}

func (c *client) call(ctx context.Context, to *replica, do request) error {
	timeout := 5 * time.Second
	if c.oneIn(8) { // often too short, which leaves some outcomes unknown
		timeout = time.Microsecond << c.random.IntN(12)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	result := call{begin: c.history.now()}
	err := do(ctx, to.current.Load(), &result)
	result.end, result.unknown = c.history.now(), errors.Is(err, store.ErrUnknownOutcome)
	c.history.addCall(result, err)
	if err == nil {
		c.learn(result)
	}
	return err
}

func (c *client) learn(result call) {
	for _, o := range result.found {
		c.lastSeen[o.key] = o
	}
	for _, change := range result.changes {
		c.lastSeen[change.key] = change.after()
	}
}

func (c *client) anyKey() key {
	return key(c.random.IntN(keyCount))
}

// newChange returns a change of old, as yet with no revision.
func (c *client) newChange(old object) event {
	change := event{watch.Added, object{key: old.key, value: value(c.lastValue.Add(1))}}
	if old.exists() {
		change.kind = watch.Modified
	}
	return change
}

func (c *client) get(ctx context.Context, conn *connection, result *call) error {
	k := c.anyKey()
	m, err := conn.withoutTTL.Get(ctx, k.namespace(), k.name())
	found, err := foundAt(k, m, err)
	result.found = []object{found}
	return err
}

func foundAt(k key, m *corev1.ConfigMap, err error) (object, error) {
	switch {
	case apierrors.IsNotFound(err):
		return object{key: k}, nil
	case err != nil:
		return object{}, err
	case objectOf(m).key != k:
		return object{}, violated("a get of %v gave %v", k, objectOf(m))
	}
	return objectOf(m), nil
}

// put is a create, an update of the version that the client knows, or an update of any.
func (c *client) put(ctx context.Context, conn *connection, result *call) error {
	k := c.anyKey()
	old := c.lastSeen[k]
	old.key = k
	change := c.newChange(old)
	result.changes = []event{change}
	collection, m := conn.collectionFor(change.value), change.configMap()

	write := collection.Update
	switch {
	case !old.exists():
		write = collection.Create
	case c.oneIn(2):
		m.ResourceVersion, result.found = version(old.rev), []object{old}
	}
	stored, err := write(ctx, m)
	return result.recordAnswer(stored, err)
}

// delete always names a version, so that one of unknown outcome can explain one deletion at most.
func (c *client) delete(ctx context.Context, conn *connection, result *call) error {
	old := c.lastSeen[c.anyKey()]
	if !old.exists() {
		return c.get(ctx, conn, result)
	}
	result.found, result.changes = []object{old}, []event{{watch.Deleted, object{key: old.key, value: old.value}}}
	last, err := conn.withoutTTL.Delete(ctx, old.key.namespace(), old.key.name(), &metav1.Preconditions{ResourceVersion: new(version(old.rev))})
	return result.recordAnswer(last, err)
}

// recordAnswer replaces the intended change of a single write with its outcome.
func (result *call) recordAnswer(stored *corev1.ConfigMap, err error) error {
	absent := object{key: result.changes[0].key}
	switch {
	case err == nil:
		return result.committed(stored)
	case apierrors.IsNotFound(err) && result.changes[0].kind != watch.Added:
		result.found = []object{absent}
	case apierrors.IsAlreadyExists(err) && result.changes[0].kind == watch.Added:
		result.notCurrent = []object{absent}
	case apierrors.IsConflict(err) && len(result.found) > 0:
		result.found, result.notCurrent = nil, []object{result.found[0], absent}
	default:
		return err
	}
	result.changes = nil
	return nil
}

func (result *call) committed(stored ...*corev1.ConfigMap) error {
	for i, m := range stored {
		got, change := objectOf(m), &result.changes[i]
		change.rev = got.rev
		if change.object != got {
			return violated("the write %v returned %v", *change, got)
		}
	}
	return nil
}

// transact reads three keys and writes two of them.
func (c *client) transact(ctx context.Context, conn *connection, result *call) error {
	keys := c.random.Perm(keyCount)[:3]
	var stored []*corev1.ConfigMap
	err := conn.db.Transact(ctx, func(tx *store.Tx) error {
		result.found, result.changes, stored = nil, nil, nil
		for _, k := range keys {
			m, err := conn.withoutTTL.In(tx).Get(key(k).namespace(), key(k).name())
			found, err := foundAt(key(k), m, err)
			if err != nil {
				return err
			}
			result.found = append(result.found, found)
		}
		for _, old := range result.found[1:] {
			change := c.newChange(old)
			collection := conn.collectionFor(change.value).In(tx)
			write := collection.Create
			if old.exists() {
				write = collection.Update
			}
			m, err := write(change.configMap())
			if err != nil {
				return err
			}
			result.changes, stored = append(result.changes, change), append(stored, m)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return result.committed(stored...)
}

func (c *client) listLatest(ctx context.Context, conn *connection, result *call) (err error) {
	result.head, err = c.list(ctx, conn, 0)
	return err
}

func (c *client) listExact(ctx context.Context, conn *connection, _ *call) error {
	_, err := c.list(ctx, conn, c.recentRev())
	return err
}

func (c *client) list(ctx context.Context, conn *connection, rev int64) (listed int64, err error) {
	s, err := conn.list(ctx, filters[c.random.IntN(len(filters))], rev, c.random.Int64N(4))
	if apierrors.IsResourceExpired(err) {
		c.history.addTooOld(tooOldRead{s.rev, c.floor.Load()})
		return s.rev, nil
	}
	if err == nil {
		c.history.addSnapshot(s)
	}
	return s.rev, err
}

func (c *client) compact(ctx context.Context, conn *connection, _ *call) error {
	rev := c.recentRev()
	for floor := c.floor.Load(); floor < rev && !c.floor.CompareAndSwap(floor, rev); {
		floor = c.floor.Load()
	}
	if err := conn.db.Compact(ctx, version(rev)); err != nil {
		return err
	}
	c.history.count(func(report *Report) { report.Compactions++ })
	return nil
}

// reopen closes a replica while others are using it, and opens it again.
func (c *client) reopen(ctx context.Context, r *replica) error {
	if !r.reopening.TryLock() {
		return nil
	}
	defer r.reopening.Unlock()

	if err := c.unlessExpected(r.close()); err != nil {
		return err
	}
	for began := time.Now(); ; pause() {
		err := r.connect()
		if err == nil {
			c.history.count(func(report *Report) { report.Reopenings++ })
			return nil
		}
		if c.unlessExpected(err) != nil || ctx.Err() != nil || time.Since(began) > progressTimeout {
			return fmt.Errorf("reopen: %w", err)
		}
	}
}

// finish waits until no replica has anything left to expire, and tells the watchers where to stop.
func (c *client) finish(ctx context.Context) error {
	for _, r := range c.replicas {
		if c.ReopenEvery > 0 {
			if err := c.reopen(ctx, r); err != nil {
				return err
			}
		}
		if err := c.awaitExpiries(ctx, r); err != nil {
			return err
		}
	}
	close(c.lastKnown)
	return nil
}

func (c *client) awaitExpiries(ctx context.Context, r *replica) error {
	for ; ctx.Err() == nil; pause() {
		var s snapshot
		began := c.history.now()
		err := c.call(ctx, r, func(ctx context.Context, conn *connection, result *call) (err error) {
			s, err = conn.list(ctx, filter{}, 0, 0)
			result.head = s.rev
			return err
		})
		if err == nil && !slices.ContainsFunc(s.objects, func(o object) bool { return o.value.expires() }) {
			c.history.addSnapshot(s)
			c.history.last, c.history.lastRead = s.rev, began
			return nil
		}
		if err := c.unlessExpected(err); err != nil {
			return err
		}
	}
	return ctx.Err()
}
