package application

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// checkConsumers has three instances of one consumer, which are stopped at random, count the bookings that are made.
func checkConsumers(t *testing.T, dbs []*store.DB) {
	const each = 5
	replicas := openOnEach(t, dbs, bookings())
	counters := openOnEach(t, dbs, store.Resource[*corev1.Event]{APIVersion: "v1", Name: "counters", ClusterScoped: true})
	_, err := counters[0].objects.Create(t.Context(), &corev1.Event{ObjectMeta: metav1.ObjectMeta{Name: "booked"}})
	require.NoError(t, err)

	ctx, stop := context.WithCancel(t.Context())
	var instances sync.WaitGroup
	defer instances.Wait()
	defer stop()
	for i := range 3 {
		random := rand.New(rand.NewPCG(tier.Seed(t), uint64(i)))
		instances.Go(func() {
			for ctx.Err() == nil {
				assert.NoError(t, countAWhile(ctx, replicas[i%len(dbs)].objects, counters[i%len(dbs)].objects, random))
			}
		})
	}
	runClients(replicas, func(client int, r replica[*corev1.ConfigMap]) {
		for i := range each {
			_, err := r.objects.Create(ctx, newBooking(fmt.Sprint(client, "-", i), 0, 0))
			assert.NoError(t, err)
		}
	})
	_, err = replicas[0].objects.Create(ctx, newBooking("last", 0, 0))
	require.NoError(t, err)

	var counter *corev1.Event
	require.Eventually(t, func() bool {
		counter, err = counters[0].objects.Get(ctx, "", "booked")
		return err != nil || counter.Message == "last"
	}, patience, 5*time.Millisecond)
	require.NoError(t, err)
	assert.EqualValues(t, clients*each+1, counter.Count)
}

// countAWhile is stopped in the midst of some change.
func countAWhile(ctx context.Context, booked *store.Collection[*corev1.ConfigMap], counters *store.Collection[*corev1.Event], random *rand.Rand) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return booked.Consume(ctx, "counter", func(tx *store.Tx, change store.Change[*corev1.ConfigMap]) error {
		counter, err := counters.In(tx).Get("", "booked")
		if err != nil {
			return err
		}
		counter.Count, counter.Message = counter.Count+1, change.Object.Name
		_, err = counters.In(tx).Update(counter)
		if random.IntN(8) == 0 {
			go stop() // before the commit, during it or after it
		}
		return err
	})
}
