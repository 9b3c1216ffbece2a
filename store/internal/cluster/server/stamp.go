package server

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/utils/ptr"
)

// Upstream's code reads the wall clock. These put the server's time in its place.

// now fails if the user's clock panics.
func (s *Server) now() (metav1.Time, error) {
	now, err := s.tasks.ReadClock()
	return metav1.NewTime(now).Rfc3339Copy(), err
}

// StampWrites has a registry set UIDs and times from the server's seed and clock, before its other hooks
// and its strategy run. Its storage must be from [Server.StorageOptions].
func (s *Server) StampWrites(r *registry.Store) {
	r.Storage.Storage.(*observedStorage).registryStamps = true
	beginCreate, beginUpdate, finish := r.BeginCreate, r.BeginUpdate, func(context.Context, bool) {}
	r.BeginCreate = func(ctx context.Context, obj runtime.Object, options *metav1.CreateOptions) (registry.FinishFunc, error) {
		if err := s.stampCreation(ctx, obj.(metav1.Object)); err != nil || beginCreate == nil {
			return finish, err
		}
		return beginCreate(ctx, obj, options)
	}
	r.BeginUpdate = func(ctx context.Context, obj, old runtime.Object, options *metav1.UpdateOptions) (registry.FinishFunc, error) {
		if err := s.stampUpdate(obj.(metav1.Object), old.(metav1.Object).GetManagedFields()); err != nil || beginUpdate == nil {
			return finish, err
		}
		return beginUpdate(ctx, obj, old, options)
	}
}

func (s *Server) stampCreation(ctx context.Context, obj metav1.Object) error {
	now, err := s.now()
	if err != nil {
		return err
	}
	obj.SetUID(s.random.uid())
	if seed := seedOf(ctx); seed != nil && seed.GetUID() != "" { // this early, as a Job's selector has it
		obj.SetUID(seed.GetUID())
	}
	obj.SetCreationTimestamp(now)
	stampManagers(obj, nil, now)
	return nil
}

func (s *Server) stampUpdate(obj metav1.Object, managersBefore []metav1.ManagedFieldsEntry) error {
	now, err := s.now()
	if err == nil {
		stampManagers(obj, managersBefore, now)
	}
	return err
}

func stampManagers(obj metav1.Object, before []metav1.ManagedFieldsEntry, now metav1.Time) {
	entries := obj.GetManagedFields()
	changed := false
	for i, entry := range entries {
		untouched := slices.ContainsFunc(before, func(old metav1.ManagedFieldsEntry) bool {
			return old.Manager == entry.Manager && old.Time.Equal(entry.Time)
		})
		if !untouched && entry.Time != nil && entry.Time.Unix() != now.Unix() {
			entries[i].Time, changed = &now, true
		}
	}
	if !changed {
		return
	}
	// Sort as the field manager does, or its next write would reorder them and count as a change.
	slices.SortFunc(entries, func(a, b metav1.ManagedFieldsEntry) int {
		return cmp.Or(
			cmp.Compare(a.Operation, b.Operation), ptr.Deref(a.Time, metav1.Time{}).Compare(ptr.Deref(b.Time, metav1.Time{}).Time),
			cmp.Compare(a.Manager, b.Manager), cmp.Compare(a.APIVersion, b.APIVersion), cmp.Compare(a.Subresource, b.Subresource))
	})
	obj.SetManagedFields(entries)
}

// stampDeletion takes the deletionTimestamp that obj had before this write.
func (s *Server) stampDeletion(obj metav1.Object, before *metav1.Time) error {
	if obj.GetDeletionTimestamp().Equal(before) {
		return nil
	}
	now, err := s.now()
	if err != nil {
		return err
	}
	due := metav1.NewTime(now.Add(time.Duration(ptr.Deref(obj.GetDeletionGracePeriodSeconds(), 0)) * time.Second))
	if before.Before(&due) {
		due = *before
	}
	obj.SetDeletionTimestamp(&due)
	return nil
}
