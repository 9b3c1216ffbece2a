package collector

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// node is what was last seen of an object.
type node struct {
	uid      types.UID
	version  string
	owners   []metav1.OwnerReference
	deleting bool
}

// Observe notes a write. It reads the object itself, so the order of calls does not matter.
func (c *Collector) Observe(ref Ref) {
	c.update(func() {
		obj, err := c.cluster.Get(ref)
		if err != nil {
			c.enqueue(ref) // collecting it reports the error
			return
		}
		var current node
		if obj != nil {
			current = node{obj.GetUID(), obj.GetResourceVersion(), obj.GetOwnerReferences(), obj.GetDeletionTimestamp() != nil}
		}
		previous := c.replaceNode(ref, current)

		if current.uid != "" && current.version == previous.version { // an update that changed nothing, perhaps the collector's own
			return
		}
		if current.deleting || len(current.owners) > 0 || c.failures[ref] != nil {
			c.enqueue(ref)
		}
		if previous.uid != current.uid || current.deleting {
			c.enqueue(c.dependentsOf(previous.uid)...)
		}
		for _, owner := range previous.owners { // it may be waiting for this one
			if at, ok := c.cluster.Locate(owner, ref.Namespace); ok && c.nodes[at].deleting {
				c.enqueue(at)
			}
		}
		c.enqueueIfTerminating(ref.Namespace)
	})
}

// ObserveOutsideGraph is Observe for an object that neither owns nor is owned, such as
// an Event. Only a terminating namespace can be waiting for its deletion.
func (c *Collector) ObserveOutsideGraph(ref Ref) {
	if obj, _ := c.cluster.Get(ref); obj == nil { // collecting the namespace reports a failed read
		c.update(func() { c.enqueueIfTerminating(ref.Namespace) })
	}
}

func (c *Collector) enqueueIfTerminating(namespace string) {
	if ref := (Ref{Resource: Namespaces, Name: namespace}); c.nodes[ref].deleting {
		c.enqueue(ref)
	}
}

// replaceNode stores current, or removes the node if current has no UID, and returns the node it replaces.
func (c *Collector) replaceNode(ref Ref, current node) (previous node) {
	previous = c.nodes[ref]
	for _, owner := range previous.owners {
		if c.dependents[owner.UID].Delete(ref).Len() == 0 {
			delete(c.dependents, owner.UID)
			c.deletedOwners.Delete(owner.UID)
		}
	}
	for _, owner := range current.owners {
		if c.dependents[owner.UID] == nil {
			c.dependents[owner.UID] = sets.New[Ref]()
		}
		c.dependents[owner.UID].Insert(ref)
	}
	c.deletedOwners.Delete(current.uid)
	if previous.uid != current.uid && c.dependents[previous.uid] != nil {
		c.deletedOwners.Insert(previous.uid)
	}
	c.nodes[ref] = current
	if current.uid == "" {
		delete(c.nodes, ref)
	}
	return previous
}

func (c *Collector) dependentsOf(owner types.UID) []Ref {
	return slices.SortedFunc(maps.Keys(c.dependents[owner]), compareRefs)
}

func (c *Collector) snapshotDependents(owner types.UID) []Ref {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dependentsOf(owner)
}

func (c *Collector) wasDeleted(owner types.UID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.deletedOwners.Has(owner)
}

func (c *Collector) isBlocked(owner types.UID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for dependent := range c.dependents[owner] {
		if slices.ContainsFunc(c.nodes[dependent].owners, func(r metav1.OwnerReference) bool { return r.UID == owner && blocksOwnerDeletion(r) }) {
			return true
		}
	}
	return false
}
