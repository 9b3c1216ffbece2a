package apistorage

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A cacheable is a metav1.Object, as the cacher's is, since Decorator hooks count on that.

func (c *cacheable) readMeta() metav1.Object {
	accessor, _ := meta.Accessor(c.current()) // it was given a version, so it has metadata
	return accessor
}

func (c *cacheable) ownMeta() metav1.Object {
	c.alterable()
	return c.readMeta()
}

func (c *cacheable) GetNamespace() string               { return c.readMeta().GetNamespace() }
func (c *cacheable) GetName() string                    { return c.readMeta().GetName() }
func (c *cacheable) GetGenerateName() string            { return c.readMeta().GetGenerateName() }
func (c *cacheable) GetUID() types.UID                  { return c.readMeta().GetUID() }
func (c *cacheable) GetResourceVersion() string         { return c.readMeta().GetResourceVersion() }
func (c *cacheable) GetGeneration() int64               { return c.readMeta().GetGeneration() }
func (c *cacheable) GetSelfLink() string                { return c.readMeta().GetSelfLink() }
func (c *cacheable) GetCreationTimestamp() metav1.Time  { return c.readMeta().GetCreationTimestamp() }
func (c *cacheable) GetDeletionTimestamp() *metav1.Time { return c.ownMeta().GetDeletionTimestamp() }
func (c *cacheable) GetDeletionGracePeriodSeconds() *int64 {
	return c.ownMeta().GetDeletionGracePeriodSeconds()
}
func (c *cacheable) GetLabels() map[string]string      { return c.ownMeta().GetLabels() }
func (c *cacheable) GetAnnotations() map[string]string { return c.ownMeta().GetAnnotations() }
func (c *cacheable) GetFinalizers() []string           { return c.ownMeta().GetFinalizers() }
func (c *cacheable) GetOwnerReferences() []metav1.OwnerReference {
	return c.ownMeta().GetOwnerReferences()
}
func (c *cacheable) GetManagedFields() []metav1.ManagedFieldsEntry {
	return c.ownMeta().GetManagedFields()
}

func (c *cacheable) SetNamespace(v string)               { c.ownMeta().SetNamespace(v) }
func (c *cacheable) SetName(v string)                    { c.ownMeta().SetName(v) }
func (c *cacheable) SetGenerateName(v string)            { c.ownMeta().SetGenerateName(v) }
func (c *cacheable) SetUID(v types.UID)                  { c.ownMeta().SetUID(v) }
func (c *cacheable) SetResourceVersion(v string)         { c.ownMeta().SetResourceVersion(v) }
func (c *cacheable) SetGeneration(v int64)               { c.ownMeta().SetGeneration(v) }
func (c *cacheable) SetSelfLink(v string)                { c.ownMeta().SetSelfLink(v) }
func (c *cacheable) SetCreationTimestamp(v metav1.Time)  { c.ownMeta().SetCreationTimestamp(v) }
func (c *cacheable) SetDeletionTimestamp(v *metav1.Time) { c.ownMeta().SetDeletionTimestamp(v) }
func (c *cacheable) SetDeletionGracePeriodSeconds(v *int64) {
	c.ownMeta().SetDeletionGracePeriodSeconds(v)
}
func (c *cacheable) SetLabels(v map[string]string)                  { c.ownMeta().SetLabels(v) }
func (c *cacheable) SetAnnotations(v map[string]string)             { c.ownMeta().SetAnnotations(v) }
func (c *cacheable) SetFinalizers(v []string)                       { c.ownMeta().SetFinalizers(v) }
func (c *cacheable) SetOwnerReferences(v []metav1.OwnerReference)   { c.ownMeta().SetOwnerReferences(v) }
func (c *cacheable) SetManagedFields(v []metav1.ManagedFieldsEntry) { c.ownMeta().SetManagedFields(v) }
