// Package collector does the work of kube-controller-manager's garbage collector
// and namespace controller.
//
// It learns of each write before the writer returns, so unlike those it can tell
// when it has nothing left to do. This file has the queue, graph.go who owns
// what, and rules.go the decisions.
package collector

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/notify"
	"github.com/logbook/logbook/store/internal/base/tasks"
)

// Namespaces is the resource of namespaces.
var Namespaces = corev1.SchemeGroupVersion.WithResource("namespaces")

// Ref names an object. A custom resource has no version, as all its versions are one.
type Ref struct {
	Resource        schema.GroupVersionResource
	Namespace, Name string
}

func (r Ref) String() string {
	return r.Resource.GroupResource().String() + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/")
}

// compareRefs gives an order, so that a test runs the same way each time.
func compareRefs(a, b Ref) int {
	return strings.Compare(a.String(), b.String())
}

// Cluster is what the collector works on. An object that does not exist is no error.
type Cluster interface {
	// Get returns nil if there is no such object.
	Get(Ref) (metav1.Object, error)
	// Locate tells where the owner of an object in namespace would be, if anywhere.
	Locate(owner metav1.OwnerReference, namespace string) (Ref, bool)
	// Delete does nothing if the object is no longer as it was seen.
	Delete(ref Ref, seen *metav1.Preconditions, policy metav1.DeletionPropagation) error
	Modify(Ref, func(metav1.Object)) error
	Contents(namespace string) ([]Ref, error)
	// Finalize removes the finalizer "kubernetes" from a namespace's spec.
	Finalize(namespace string) error
}

// Collector is safe for concurrent use.
type Collector struct {
	cluster  Cluster
	reporter *tasks.Reporter

	mu            sync.Mutex // guards the fields up to changed
	nodes         map[Ref]node
	dependents    map[types.UID]sets.Set[Ref]
	deletedOwners sets.Set[types.UID] // deleted owners that still have dependents
	queue         []Ref
	queued        sets.Set[Ref]
	busy          bool
	pauses        int
	stopped       bool
	failures      map[Ref]error // until the object is next collected
	retryTimer    *time.Timer   // nil unless a retry of the failures is due
	retryDelay    time.Duration

	changed notify.Broadcast // after each change of the fields above
}

// New returns a collector, which does nothing until it is run.
func New(cluster Cluster, reporter *tasks.Reporter) *Collector {
	return &Collector{
		cluster: cluster, reporter: reporter, nodes: map[Ref]node{}, dependents: map[types.UID]sets.Set[Ref]{},
		deletedOwners: sets.New[types.UID](), queued: sets.New[Ref](), failures: map[Ref]error{},
	}
}

// update runs change with mu held, and wakes whoever waits.
func (c *Collector) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.changed.Notify()
}

// await returns once done, which runs with mu held, is true.
func (c *Collector) await(ctx context.Context, done func() bool) error {
	for ctx.Err() == nil {
		c.mu.Lock()
		finished, changed := done(), c.changed.Next()
		c.mu.Unlock()
		if finished {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (c *Collector) enqueue(refs ...Ref) {
	for _, ref := range refs {
		if !c.queued.Has(ref) {
			c.queued.Insert(ref)
			c.queue = append(c.queue, ref)
		}
	}
}

// The bounds of the delay before failures are retried, which doubles while they last.
const minRetryDelay, maxRetryDelay = time.Second, 15 * time.Minute

// Run collects until ctx ends.
func (c *Collector) Run(ctx context.Context) {
	defer c.update(func() {
		c.stopped = true
		if c.retryTimer != nil {
			c.retryTimer.Stop()
		}
	})
	var ref Ref
	take := func() bool {
		c.busy = len(c.queue) > 0 && c.pauses == 0
		if c.busy {
			ref, c.queue = c.queue[0], c.queue[1:]
			c.queued.Delete(ref)
		}
		return c.busy
	}
	for c.await(ctx, take) == nil {
		err := c.collect(ref)
		if err != nil && ctx.Err() == nil && !errors.Is(err, errs.ErrClosed) {
			c.reporter.Warn("garbage collection failed, and will be retried", err, "object", ref.String())
		}
		c.update(func() { c.finish(ref, err) })
	}
}

// finish notes the outcome of collecting ref. It is called with mu held.
func (c *Collector) finish(ref Ref, err error) {
	c.busy = false
	delete(c.failures, ref)
	if err == nil {
		if len(c.failures) == 0 {
			c.retryDelay = 0
		}
		return
	}
	c.failures[ref] = fmt.Errorf("garbage collection of %v: %w", ref, err)
	if c.retryTimer == nil {
		c.retryDelay = min(max(2*c.retryDelay, minRetryDelay), maxRetryDelay)
		// Not on the cluster's clock, which may be what failed, or may never advance.
		c.retryTimer = time.AfterFunc(c.retryDelay, func() {
			c.update(func() {
				c.retryTimer = nil
				c.enqueueFailures()
			})
		})
	}
}

func (c *Collector) enqueueFailures() {
	c.enqueue(slices.SortedFunc(maps.Keys(c.failures), compareRefs)...)
}

// Pause waits for the object being collected, and starts no other until resume is called.
func (c *Collector) Pause() (resume func()) {
	c.update(func() { c.pauses++ })
	_ = c.await(context.Background(), func() bool { return !c.busy })
	return func() { c.update(func() { c.pauses-- }) }
}

// WaitIdle retries what has failed, and returns once there is nothing to do, with
// the errors of what failed again.
func (c *Collector) WaitIdle(ctx context.Context) error {
	c.update(c.enqueueFailures)
	var failures []error
	err := c.await(ctx, func() bool {
		failures = slices.Collect(maps.Values(c.failures))
		return c.stopped || !c.busy && len(c.queue) == 0
	})
	return errors.Join(append(failures, err)...)
}
