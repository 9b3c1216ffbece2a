package server

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Upstream's code reads the wall clock. These put the server's time in its place.

func (s *Server) now() metav1.Time {
	return metav1.NewTime(s.tasks.Now()).Rfc3339Copy()
}

func (s *Server) stampCreation(obj metav1.Object) {
	obj.SetUID(s.random.uid())
	obj.SetCreationTimestamp(s.now())
	s.stampManagers(obj, nil)
}

func (s *Server) stampManagers(obj metav1.Object, before []metav1.ManagedFieldsEntry) {
	entries, now := obj.GetManagedFields(), s.now()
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
func (s *Server) stampDeletion(obj metav1.Object, before *metav1.Time) {
	if obj.GetDeletionTimestamp().Equal(before) {
		return
	}
	due := metav1.NewTime(s.now().Add(time.Duration(ptr.Deref(obj.GetDeletionGracePeriodSeconds(), 0)) * time.Second))
	if before.Before(&due) {
		due = *before
	}
	obj.SetDeletionTimestamp(&due)
}
