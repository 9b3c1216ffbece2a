package collector

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/logbook/logbook/store/internal/base/errs"
)

func (c *Collector) collect(ref Ref) (err error) {
	defer errs.Recover(&err, "the garbage collector")
	obj, err := c.cluster.Get(ref)
	switch {
	case obj == nil:
		return err
	case obj.GetDeletionTimestamp() == nil:
		return c.deleteIfOwnersGone(ref, obj)
	case hasFinalizer(obj, metav1.FinalizerOrphanDependents):
		err = c.orphanDependents(ref, obj)
	case isDeletingDependents(obj):
		err = c.finishForegroundDeletion(ref, obj)
	}
	if namespace, ok := obj.(*corev1.Namespace); ok && slices.Contains(namespace.Spec.Finalizers, corev1.FinalizerKubernetes) {
		err = errors.Join(err, c.emptyNamespace(ref.Name))
	}
	return err
}

// deleteIfOwnersGone deletes an object that has had owners and has none left.
func (c *Collector) deleteIfOwnersGone(ref Ref, obj metav1.Object) error {
	var goneOwners []types.UID
	ownerIsWaiting := false
	for _, reference := range obj.GetOwnerReferences() {
		at, known := c.cluster.Locate(reference, ref.Namespace)
		if !known { // its kind is not served, or no longer
			if c.wasDeleted(reference.UID) {
				goneOwners = append(goneOwners, reference.UID)
			}
			continue
		}
		switch owner, err := c.cluster.Get(at); {
		case err != nil:
			return err
		case owner == nil || owner.GetUID() != reference.UID:
			goneOwners = append(goneOwners, reference.UID)
		case isDeletingDependents(owner):
			goneOwners, ownerIsWaiting = append(goneOwners, reference.UID), true
		}
	}
	switch {
	case len(goneOwners) == 0:
		return nil
	case len(goneOwners) < len(obj.GetOwnerReferences()):
		return c.removeOwners(ref, goneOwners...)
	}

	policy := metav1.DeletePropagationBackground
	switch dependents := c.snapshotDependents(obj.GetUID()); {
	case ownerIsWaiting && len(dependents) > 0:
		policy = metav1.DeletePropagationForeground
		if unblocked, err := c.breakCycle(ref, obj, dependents); unblocked {
			return err // that write queues it again
		}
	case hasFinalizer(obj, metav1.FinalizerOrphanDependents):
		policy = metav1.DeletePropagationOrphan
	case hasFinalizer(obj, metav1.FinalizerDeleteDependents):
		policy = metav1.DeletePropagationForeground
	}
	return c.cluster.Delete(ref, &metav1.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())}, policy)
}

// breakCycle stops obj from blocking its owners if a dependent of its own is
// waiting too, as the two might wait for each other.
func (c *Collector) breakCycle(ref Ref, obj metav1.Object, dependents []Ref) (unblocked bool, err error) {
	isWaiting := func(at Ref) bool {
		dependent, _ := c.cluster.Get(at) // collecting the dependent reports a failed read
		return dependent != nil && isDeletingDependents(dependent)
	}
	if !slices.ContainsFunc(obj.GetOwnerReferences(), blocksOwnerDeletion) || !slices.ContainsFunc(dependents, isWaiting) {
		return false, nil
	}
	return true, c.cluster.Modify(ref, func(obj metav1.Object) {
		owners := obj.GetOwnerReferences()
		for i := range owners {
			owners[i].BlockOwnerDeletion = new(false)
		}
		obj.SetOwnerReferences(owners)
	})
}

func (c *Collector) orphanDependents(ref Ref, owner metav1.Object) error {
	for _, dependent := range c.snapshotDependents(owner.GetUID()) {
		if err := c.removeOwners(dependent, owner.GetUID()); err != nil {
			return err
		}
	}
	return c.removeFinalizerFrom(ref, owner, metav1.FinalizerOrphanDependents)
}

func (c *Collector) finishForegroundDeletion(ref Ref, owner metav1.Object) error {
	if c.isBlocked(owner.GetUID()) {
		return nil
	}
	return c.removeFinalizerFrom(ref, owner, metav1.FinalizerDeleteDependents)
}

func (c *Collector) emptyNamespace(name string) error {
	contents, err := c.cluster.Contents(name)
	for _, ref := range contents {
		err = errors.Join(err, c.cluster.Delete(ref, nil, metav1.DeletePropagationBackground))
	}
	if err != nil {
		return err
	}
	contents, err = c.cluster.Contents(name)
	if err != nil || len(contents) > 0 {
		return err // some have finalizers
	}
	return c.cluster.Finalize(name)
}

func (c *Collector) removeOwners(ref Ref, owners ...types.UID) error {
	return c.cluster.Modify(ref, func(obj metav1.Object) {
		kept := slices.DeleteFunc(obj.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return slices.Contains(owners, owner.UID) })
		obj.SetOwnerReferences(append([]metav1.OwnerReference(nil), kept...)) // nil if there is none
	})
}

func (c *Collector) removeFinalizerFrom(ref Ref, seen metav1.Object, finalizer string) error {
	return c.cluster.Modify(ref, func(obj metav1.Object) {
		if obj.GetUID() == seen.GetUID() {
			RemoveFinalizer(obj, finalizer)
		}
	})
}

func blocksOwnerDeletion(reference metav1.OwnerReference) bool {
	return ptr.Deref(reference.BlockOwnerDeletion, false)
}

func isDeletingDependents(obj metav1.Object) bool {
	return obj.GetDeletionTimestamp() != nil && hasFinalizer(obj, metav1.FinalizerDeleteDependents)
}

func hasFinalizer(obj metav1.Object, name string) bool {
	return slices.Contains(obj.GetFinalizers(), name)
}

// RemoveFinalizer alters obj.
func RemoveFinalizer(obj metav1.Object, name string) {
	obj.SetFinalizers(slices.DeleteFunc(obj.GetFinalizers(), func(other string) bool { return other == name }))
}
