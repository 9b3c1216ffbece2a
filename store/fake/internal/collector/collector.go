// Package collector does the work of kube-controller-manager's garbage collector
// and namespace controller.
//
// It learns of each write before the writer returns, so unlike those it can tell
// when it has nothing left to do. This file has the queue, and rules.go the decisions.
package collector

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Namespaces is their resource.
var Namespaces = corev1.SchemeGroupVersion.WithResource("namespaces")

// Ref names an object. A custom resource has no version, as all its versions are one.
type Ref struct {
	Resource        schema.GroupVersionResource
	Namespace, Name string
}

func (r Ref) String() string {
	return r.Resource.GroupResource().String() + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/")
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
	cluster Cluster

	mu         sync.Mutex
	nodes      map[Ref]node
	dependents map[types.UID]sets.Set[Ref]
	gone       sets.Set[types.UID] // deleted owners that still have dependents
	queue      []Ref
	queued     sets.Set[Ref]
	busy       bool
	pauses     int
	stopped    bool
	failures   map[Ref]error // until the object is next looked at
	changed    chan struct{} // closed and replaced when any of the above changes
}

// node is what was last seen of an object.
type node struct {
	uid      types.UID
	version  string
	owners   []metav1.OwnerReference
	deleting bool
}

// New returns a collector, which does nothing until it is run.
func New(cluster Cluster) *Collector {
	return &Collector{
		cluster: cluster, nodes: map[Ref]node{}, dependents: map[types.UID]sets.Set[Ref]{},
		gone: sets.New[types.UID](), queued: sets.New[Ref](), failures: map[Ref]error{}, changed: make(chan struct{}),
	}
}

// update runs change with mu held, and wakes whoever waits.
func (c *Collector) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	close(c.changed)
	c.changed = make(chan struct{})
}

// await returns once done, which runs with mu held, is true.
func (c *Collector) await(ctx context.Context, done func() bool) error {
	for ctx.Err() == nil {
		c.mu.Lock()
		finished, changed := done(), c.changed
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

// Observe notes a write. It reads the object itself, so the order of calls does not matter.
func (c *Collector) Observe(ref Ref) {
	c.update(func() {
		obj, err := c.cluster.Get(ref)
		if err != nil {
			c.enqueue(ref) // which reports it
			return
		}
		var is node
		if obj != nil {
			is = node{obj.GetUID(), obj.GetResourceVersion(), obj.GetOwnerReferences(), obj.GetDeletionTimestamp() != nil}
		}
		was := c.relink(ref, is)

		if is.uid != "" && is.version == was.version { // or the collector's own idle writes would keep it busy
			return
		}
		if is.deleting || len(is.owners) > 0 || c.failures[ref] != nil {
			c.enqueue(ref)
		}
		if was.uid != is.uid || is.deleting {
			c.enqueue(c.dependentsOf(was.uid)...)
		}
		for _, owner := range was.owners { // it may be waiting for this one
			if at, ok := c.cluster.Locate(owner, ref.Namespace); ok && c.nodes[at].deleting {
				c.enqueue(at)
			}
		}
		c.revisit(ref.Namespace)
	})
}

// ObserveLeaf is Observe for what neither owns nor is owned. Only its namespace can be waiting for it to go.
func (c *Collector) ObserveLeaf(ref Ref) {
	if obj, _ := c.cluster.Get(ref); obj == nil { // the namespace's turn reports an error
		c.update(func() { c.revisit(ref.Namespace) })
	}
}

func (c *Collector) revisit(namespace string) {
	if ref := (Ref{Resource: Namespaces, Name: namespace}); c.nodes[ref].deleting {
		c.enqueue(ref)
	}
}

// relink puts a node in the graph, or with no UID takes one out, and returns the one before.
func (c *Collector) relink(ref Ref, is node) (was node) {
	was = c.nodes[ref]
	for _, owner := range was.owners {
		if c.dependents[owner.UID].Delete(ref).Len() == 0 {
			delete(c.dependents, owner.UID)
			c.gone.Delete(owner.UID)
		}
	}
	for _, owner := range is.owners {
		if c.dependents[owner.UID] == nil {
			c.dependents[owner.UID] = sets.New[Ref]()
		}
		c.dependents[owner.UID].Insert(ref)
	}
	if c.gone.Delete(is.uid); was.uid != is.uid && c.dependents[was.uid] != nil {
		c.gone.Insert(was.uid)
	}
	if c.nodes[ref] = is; is.uid == "" {
		delete(c.nodes, ref)
	}
	return was
}

// dependentsOf sorts them, so that a test runs the same way each time.
func (c *Collector) dependentsOf(owner types.UID) []Ref {
	return slices.SortedFunc(maps.Keys(c.dependents[owner]), func(a, b Ref) int { return strings.Compare(a.String(), b.String()) })
}

func (c *Collector) enqueue(refs ...Ref) {
	for _, ref := range refs {
		if !c.queued.Has(ref) {
			c.queued.Insert(ref)
			c.queue = append(c.queue, ref)
		}
	}
}

// Run collects until ctx ends.
func (c *Collector) Run(ctx context.Context) {
	defer c.update(func() { c.stopped = true })
	var ref Ref
	take := func() bool {
		if c.busy = len(c.queue) > 0 && c.pauses == 0; c.busy {
			ref, c.queue = c.queue[0], c.queue[1:]
			c.queued.Delete(ref)
		}
		return c.busy
	}
	for c.await(ctx, take) == nil {
		err := c.collect(ref)
		c.update(func() {
			if delete(c.failures, ref); err != nil {
				c.failures[ref] = fmt.Errorf("garbage collection of %v: %w", ref, err)
			}
			c.busy = false
		})
	}
}

// Pause returns once the collector is at rest, where it stays until resume is called.
func (c *Collector) Pause() (resume func()) {
	c.update(func() { c.pauses++ })
	_ = c.await(context.Background(), func() bool { return !c.busy })
	return func() { c.update(func() { c.pauses-- }) }
}

// WaitIdle returns once there is nothing to do, with the errors of what could not be done.
func (c *Collector) WaitIdle(ctx context.Context) error {
	var failures []error
	err := c.await(ctx, func() bool {
		failures = slices.Collect(maps.Values(c.failures))
		return c.stopped || !c.busy && len(c.queue) == 0
	})
	return errors.Join(append(failures, err)...)
}
