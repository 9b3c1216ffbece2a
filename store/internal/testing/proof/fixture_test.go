package proof_test

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

// store/testdata/README.md says how the fixture was made. Neither it nor what
// is expected of it may change.
var fixtureEpoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

type configMaps = *store.Collection[*corev1.ConfigMap]

func openFixture(t *testing.T, dir string, options ...store.Option) (*store.DB, configMaps) {
	t.Helper()
	db, err := store.Open(dir, options...)
	require.NoError(t, err)
	storetest.Cleanup(t, db)

	_, err = store.NewCollection(db, store.Resource[*corev1.Secret]{APIVersion: "v1", Name: "configmaps"})
	require.ErrorContains(t, err, `holds namespaced objects of kind "ConfigMap"`, "the catalogue must be there")
	maps, err := store.NewCollection(db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"})
	require.NoError(t, err)
	return db, maps
}

// stored returns an object of the fixture as it was written, at the revision.
func stored(name string, created, rev int) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "fixture", Name: name, UID: "generated", ResourceVersion: fmt.Sprint(rev),
			CreationTimestamp: metav1.NewTime(secondOf(created).Local()),
		},
		Data: map[string]string{"written at": fmt.Sprint(rev)},
	}
}

// secondOf returns the time of the commit of a revision.
func secondOf(rev int) time.Time {
	return fixtureEpoch.Add(time.Duration(rev) * time.Second)
}

func requireWholeFixture(t *testing.T, db *store.DB, maps configMaps) {
	t.Helper()
	ctx := t.Context()
	require.Equal(t, []string{"6", "13"}, []string{db.Stats().Floor.String(), db.Stats().Revision.String()})
	for version, wanted := range map[string][]*corev1.ConfigMap{
		"6":  {stored("cbor", 4, 4), stored("json", 3, 3), stored("protobuf", 2, 6), stored("short-lived", 5, 5)},
		"13": {stored("cbor", 4, 12), stored("expiring", 8, 8), stored("json", 3, 11), stored("protobuf", 2, 9), stored("short-lived", 13, 13)},
	} {
		list, err := maps.List(ctx, "", metav1.ListOptions{ResourceVersion: version, ResourceVersionMatch: metav1.ResourceVersionMatchExact})
		require.NoError(t, err)
		require.Equal(t, wanted, list.Items)
	}
	_, err := maps.List(ctx, "", metav1.ListOptions{ResourceVersion: "5", ResourceVersionMatch: metav1.ResourceVersionMatchExact})
	require.True(t, apierrors.IsResourceExpired(err), "%v", err)

	var history []string
	for c, err := range maps.Changes(ctx, "", "") {
		require.NoError(t, err)
		m := c.Object
		history = append(history, fmt.Sprint(m.ResourceVersion, " ", c.Type, " ", m.Name, " ", m.Data["written at"], " ", c.Time.Sub(fixtureEpoch)))
	}
	require.Equal(t, []string{
		"7 DELETED short-lived 5 7s",
		"8 ADDED expiring 8 8s",
		"9 MODIFIED protobuf 9 9s",
		"10 MODIFIED json 10 10s",
		"11 MODIFIED json 11 11s",
		"12 MODIFIED cbor 12 12s",
		"13 ADDED short-lived 13 13s",
	}, history)
}

func TestTheFixtureOfFormat1OpensWhole(t *testing.T) {
	t.Parallel()
	dir, clock := t.TempDir(), testingclock.NewFakeClock(secondOf(60))
	require.NoError(t, os.CopyFS(dir, os.DirFS("../../../testdata/format-1")))
	storetest.CleanupDir(t, dir)
	writing := []store.Option{store.WithClock(clock), store.WithRetention(24 * time.Hour)}
	for _, options := range [][]store.Option{slices.Concat(writing, []store.Option{store.ReadOnly()}), writing, writing} {
		db, maps := openFixture(t, dir, options...)
		requireWholeFixture(t, db, maps)
		require.NoError(t, db.Close())
	}

	clock.SetTime(secondOf(8).Add(time.Hour))
	_, maps := openFixture(t, dir, writing...)
	w, err := maps.Watch(t.Context(), "", metav1.ListOptions{ResourceVersion: "13"})
	require.NoError(t, err)
	expired := stored("expiring", 8, 8)
	expired.ResourceVersion = "14"
	assert.Equal(t, expired, (<-w.ResultChan()).Object)
}
