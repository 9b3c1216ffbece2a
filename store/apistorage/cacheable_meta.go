package apistorage

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store/internal/base/invariant"
)

// A cacheable is a metav1.Object, as the cacher's is, since Decorator hooks count on that.

func (c *cacheable) readMeta() metav1.Object {
	if c.own == nil {
		return c.shared.meta
	}
	return metaOf(c.own)
}

func metaOf(obj runtime.Object) metav1.Object {
	accessor, err := meta.Accessor(obj)
	invariant.NoError(err, "a watched object was given a version, so it has metadata")
	return accessor
}

func (c *cacheable) mutableMeta() metav1.Object {
	c.mutable()
	return c.readMeta()
}

func (c *cacheable) GetNamespace() string              { return c.readMeta().GetNamespace() }
func (c *cacheable) GetName() string                   { return c.readMeta().GetName() }
func (c *cacheable) GetGenerateName() string           { return c.readMeta().GetGenerateName() }
func (c *cacheable) GetUID() types.UID                 { return c.readMeta().GetUID() }
func (c *cacheable) GetResourceVersion() string        { return c.readMeta().GetResourceVersion() }
func (c *cacheable) GetGeneration() int64              { return c.readMeta().GetGeneration() }
func (c *cacheable) GetSelfLink() string               { return c.readMeta().GetSelfLink() }
func (c *cacheable) GetCreationTimestamp() metav1.Time { return c.readMeta().GetCreationTimestamp() }
func (c *cacheable) GetDeletionTimestamp() *metav1.Time {
	return c.mutableMeta().GetDeletionTimestamp()
}
func (c *cacheable) GetDeletionGracePeriodSeconds() *int64 {
	return c.mutableMeta().GetDeletionGracePeriodSeconds()
}
func (c *cacheable) GetLabels() map[string]string      { return c.mutableMeta().GetLabels() }
func (c *cacheable) GetAnnotations() map[string]string { return c.mutableMeta().GetAnnotations() }
func (c *cacheable) GetFinalizers() []string           { return c.mutableMeta().GetFinalizers() }
func (c *cacheable) GetOwnerReferences() []metav1.OwnerReference {
	return c.mutableMeta().GetOwnerReferences()
}
func (c *cacheable) GetManagedFields() []metav1.ManagedFieldsEntry {
	return c.mutableMeta().GetManagedFields()
}

func (c *cacheable) SetNamespace(v string)               { c.mutableMeta().SetNamespace(v) }
func (c *cacheable) SetName(v string)                    { c.mutableMeta().SetName(v) }
func (c *cacheable) SetGenerateName(v string)            { c.mutableMeta().SetGenerateName(v) }
func (c *cacheable) SetUID(v types.UID)                  { c.mutableMeta().SetUID(v) }
func (c *cacheable) SetResourceVersion(v string)         { c.mutableMeta().SetResourceVersion(v) }
func (c *cacheable) SetGeneration(v int64)               { c.mutableMeta().SetGeneration(v) }
func (c *cacheable) SetSelfLink(v string)                { c.mutableMeta().SetSelfLink(v) }
func (c *cacheable) SetCreationTimestamp(v metav1.Time)  { c.mutableMeta().SetCreationTimestamp(v) }
func (c *cacheable) SetDeletionTimestamp(v *metav1.Time) { c.mutableMeta().SetDeletionTimestamp(v) }
func (c *cacheable) SetDeletionGracePeriodSeconds(v *int64) {
	c.mutableMeta().SetDeletionGracePeriodSeconds(v)
}
func (c *cacheable) SetLabels(v map[string]string)      { c.mutableMeta().SetLabels(v) }
func (c *cacheable) SetAnnotations(v map[string]string) { c.mutableMeta().SetAnnotations(v) }
func (c *cacheable) SetFinalizers(v []string)           { c.mutableMeta().SetFinalizers(v) }
func (c *cacheable) SetOwnerReferences(v []metav1.OwnerReference) {
	c.mutableMeta().SetOwnerReferences(v)
}
func (c *cacheable) SetManagedFields(v []metav1.ManagedFieldsEntry) {
	c.mutableMeta().SetManagedFields(v)
}
