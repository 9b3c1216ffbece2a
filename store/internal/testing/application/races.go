package application

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
)

const rooms = 10

func checkBookingRace(t *testing.T, dbs []*store.DB) {
	replicas := openOnEach(t, dbs, bookings())
	for room := range rooms {
		runClients(replicas, func(client int, r replica[*corev1.ConfigMap]) {
			assert.NoError(t, r.Transact(t.Context(), func(tx *store.Tx) error {
				taken, err := r.objects.In(tx).List("", metav1.ListOptions{FieldSelector: fmt.Sprint("room=", room)})
				if err != nil || len(taken) > 0 {
					return err
				}
				runtime.Gosched() // so that the others list too
				_, err = r.objects.In(tx).Create(newBooking(fmt.Sprint(room, "-", client), room, 0))
				return err
			}))
		})
		requireCount(t, replicas[0], room+1)
	}
}

func checkUniqueRace(t *testing.T, dbs []*store.DB) {
	resource := bookings()
	resource.UniqueFields = []string{"room"}
	replicas := openOnEach(t, dbs, resource)
	for room := range rooms {
		var refused atomic.Int64
		runClients(replicas, func(client int, r replica[*corev1.ConfigMap]) {
			_, err := r.objects.Create(t.Context(), newBooking(fmt.Sprint(room, "-", client), room, 0))
			if err != nil && assert.True(t, apierrors.HasStatusCause(err, metav1.CauseTypeFieldValueDuplicate), "%v", err) {
				refused.Add(1)
			}
		})
		require.EqualValues(t, clients-1, refused.Load())
		requireCount(t, replicas[0], room+1)
	}
}

func requireCount(t *testing.T, r replica[*corev1.ConfigMap], want int) {
	all, err := r.objects.List(t.Context(), "", metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, all.Items, want)
}
