package apistorage_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/apis/example"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/store"
)

func podCollection(t *testing.T, db *store.DB) *store.Collection[*examplev1.Pod] {
	t.Helper()
	collection, err := store.NewCollection(db, store.Resource[*examplev1.Pod]{
		APIVersion: examplev1.SchemeGroupVersion.String(), Name: "pods", KeyPrefix: "/registry/pods/",
	})
	require.NoError(t, err)
	return collection
}

func TestAServerAndACollectionSeeEachOther(t *testing.T) {
	ctx, db := t.Context(), openDB(t, "")
	s, collection := podsOf(t, configure(t, db)), podCollection(t, db)
	serverWatch := startWatch(ctx, t, s, from("1"))
	collectionWatch, err := collection.Watch(ctx, "", metav1.ListOptions{ResourceVersion: "1"})
	require.NoError(t, err)
	defer collectionWatch.Stop()

	served := create(t, s, podNamed("served"))
	read, err := collection.Get(ctx, "ns", "served")
	require.NoError(t, err)
	assert.Equal(t, served.ResourceVersion, read.ResourceVersion)

	written, err := collection.Create(ctx, &examplev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "written"}})
	require.NoError(t, err)
	var got example.Pod
	require.NoError(t, s.Get(ctx, "/pods/ns/written", storage.GetOptions{}, &got))
	assert.Equal(t, written.ObjectMeta, got.ObjectMeta)

	expect(t, serverWatch, "ADDED served", "ADDED written")
	expect(t, collectionWatch, "ADDED served", "ADDED written")
}
