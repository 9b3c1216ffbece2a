package server

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Upstream's code reads the wall clock. These put the server's time in its place.

// now fails if the user's clock panics.
func (s *Server) now() (metav1.Time, error) {
	now, err := s.tasks.ReadClock()
	return metav1.NewTime(now).Rfc3339Copy(), err
}

func (s *Server) stampCreation(obj metav1.Object, now metav1.Time) {
	obj.SetUID(s.random.uid())
	obj.SetCreationTimestamp(now)
	stampManagers(obj, nil, now)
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
