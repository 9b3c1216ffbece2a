package application

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// Each transaction lists by one field, and then writes one object that the list may or may not select.
// The history is serializable if every list shows the state just before its transaction's change.

// observation is what a transaction listed.
type observation struct {
	field, value string
	items        []string
}

// lister is how a transaction lists.
type lister func(replica[*corev1.ConfigMap], *store.Tx, metav1.ListOptions) ([]*corev1.ConfigMap, error)

func checkNoWriteSkew(t *testing.T, dbs []*store.DB) {
	assert.Empty(t, findWriteSkew(t, dbs, func(r replica[*corev1.ConfigMap], tx *store.Tx, opts metav1.ListOptions) ([]*corev1.ConfigMap, error) {
		return r.objects.In(tx).List("", opts)
	}))
}

// checkWriteSkewIsFound takes the check out, as the commit knows nothing of a collection's own List.
func checkWriteSkewIsFound(t *testing.T, dbs []*store.DB) {
	assert.NotEmpty(t, findWriteSkew(t, dbs, func(r replica[*corev1.ConfigMap], _ *store.Tx, opts metav1.ListOptions) ([]*corev1.ConfigMap, error) {
		list, err := r.objects.List(t.Context(), "", opts)
		if err != nil {
			return nil, err
		}
		return list.Items, nil
	}))
}

func findWriteSkew(t *testing.T, dbs []*store.DB, list lister) (anomalies []string) {
	replicas := openOnEach(t, dbs, bookings())
	var observed sync.Map // by the version of the transaction's change
	runClients(replicas, func(client int, r replica[*corev1.ConfigMap]) {
		random := rand.New(rand.NewPCG(tier.Seed(t), uint64(client)))
		for i := range tier.Pick(10, 30, 500) {
			seen := observation{field: []string{"room", "day"}[random.IntN(2)], value: fmt.Sprint(random.IntN(6))}
			booking, deletes := newBooking(fmt.Sprint(random.IntN(24)), random.IntN(6), random.IntN(6)), random.IntN(3) == 0
			booking.Data["by"] = fmt.Sprint(client, "-", i) // so that it is a change
			var written *corev1.ConfigMap
			err := r.Transact(t.Context(), func(tx *store.Tx) error {
				items, err := list(r, tx, metav1.ListOptions{FieldSelector: seen.field + "=" + seen.value})
				if err != nil {
					return err
				}
				seen.items = versionsOf(items)
				runtime.Gosched()
				written, err = changeBooking(r.objects.In(tx), booking, deletes)
				return err
			})
			if assert.NoError(t, err) {
				observed.Store(written.ResourceVersion, seen)
			}
		}
	})

	state := map[string]*corev1.ConfigMap{}
	for change, err := range replicas[0].objects.Changes(t.Context(), "", "") {
		require.NoError(t, err)
		found, _ := observed.LoadAndDelete(change.Object.ResourceVersion)
		seen := found.(observation)
		selected := slices.DeleteFunc(slices.Collect(maps.Values(state)), func(b *corev1.ConfigMap) bool { return b.Data[seen.field] != seen.value })
		if want := versionsOf(selected); !slices.Equal(want, seen.items) {
			anomalies = append(anomalies, fmt.Sprintf("before version %s it listed %v, and there was %v", change.Object.ResourceVersion, seen, want))
		}
		state[change.Object.Name] = change.Object
		if change.Type == watch.Deleted {
			delete(state, change.Object.Name)
		}
	}
	for version := range observed.Range {
		t.Errorf("the change at version %v is lost", version)
	}
	return anomalies
}

func changeBooking(bookings store.TxCollection[*corev1.ConfigMap], booking *corev1.ConfigMap, deletes bool) (*corev1.ConfigMap, error) {
	created, err := bookings.Create(booking)
	switch {
	case !apierrors.IsAlreadyExists(err):
		return created, err
	case deletes:
		return bookings.Delete("", booking.Name, nil)
	}
	return bookings.Update(booking)
}

func versionsOf(items []*corev1.ConfigMap) (versions []string) {
	for _, item := range items {
		versions = append(versions, item.Name+"@"+item.ResourceVersion)
	}
	slices.Sort(versions)
	return versions
}
