// Package application checks what an application relies on when many clients work at once: serializable
// lists, unique fields, consumers and conversions. It runs on one DB, or on the replicas of one.
package application

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
)

const (
	clients  = 16
	patience = time.Minute // it bounds a wait for something that is sure to happen
)

// Check runs every check. open returns the replicas of a new database.
func Check(t *testing.T, open func(*testing.T) []*store.DB) {
	for name, check := range map[string]func(*testing.T, []*store.DB){
		"one booking for a room":       checkBookingRace,
		"one holder of a unique value": checkUniqueRace,
		"no write skew":                checkNoWriteSkew,
		"write skew with plain lists":  checkWriteSkewIsFound,
		"each change is consumed once": checkConsumers,
		"a rewrite beside writers":     checkRewrite,
	} {
		t.Run(name, func(t *testing.T) { check(t, open(t)) })
	}
}

// replica is a DB, and one of its collections.
type replica[T codec.Object] struct {
	*store.DB
	objects *store.Collection[T]
}

func openOnEach[T codec.Object](t *testing.T, dbs []*store.DB, resource store.Resource[T]) (replicas []replica[T]) {
	for _, db := range dbs {
		objects, err := store.NewCollection(db, resource)
		require.NoError(t, err)
		replicas = append(replicas, replica[T]{db, objects})
	}
	return replicas
}

// runClients spreads the clients over the replicas, and waits for them.
func runClients[T codec.Object](replicas []replica[T], run func(client int, r replica[T])) {
	var all sync.WaitGroup
	for client := range clients {
		all.Go(func() { run(client, replicas[client%len(replicas)]) })
	}
	all.Wait()
}

// bookings are ConfigMaps. Their room is indexed, and their day is not.
func bookings() store.Resource[*corev1.ConfigMap] {
	data := func(key string) func(*corev1.ConfigMap) string {
		return func(m *corev1.ConfigMap) string { return m.Data[key] }
	}
	return store.Resource[*corev1.ConfigMap]{
		APIVersion: "v1", Name: "configmaps", ClusterScoped: true,
		Fields:        map[string]func(*corev1.ConfigMap) string{"room": data("room"), "day": data("day")},
		IndexedFields: []string{"room"},
	}
}

func newBooking(name string, room, day int) *corev1.ConfigMap {
	booking := &corev1.ConfigMap{Data: map[string]string{"room": fmt.Sprint(room), "day": fmt.Sprint(day)}}
	booking.Name = name
	return booking
}
