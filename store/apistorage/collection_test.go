package apistorage_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/apis/example"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/names"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage"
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

func TestACollectionCannotWriteWhatAServerEncrypts(t *testing.T) {
	dir, pod := t.TempDir(), &examplev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a"}}
	db := openDB(t, dir)
	openedFirst := podCollection(t, db)
	podsOf(t, configure(t, db, encryptingPods(t)))
	_, err := openedFirst.Create(t.Context(), pod)
	assert.ErrorContains(t, err, "an apiserver encrypts this resource")
	require.NoError(t, db.Close())

	db = openDB(t, dir)
	_, err = podCollection(t, db).Create(t.Context(), pod)
	assert.ErrorContains(t, err, "an apiserver encrypts this resource", "with no server running")

	podsOf(t, configure(t, db))
	_, err = podCollection(t, db).Create(t.Context(), pod)
	assert.NoError(t, err, "once the server has stopped encrypting")
}

type podStrategy struct {
	runtime.ObjectTyper
	names.NameGenerator
}

func (podStrategy) NamespaceScoped() bool                                                 { return true }
func (podStrategy) AllowCreateOnUpdate(context.Context) bool                              { return false }
func (podStrategy) AllowUnconditionalUpdate(context.Context) bool                         { return true }
func (podStrategy) Canonicalize(runtime.Object)                                           {}
func (podStrategy) PrepareForCreate(context.Context, runtime.Object)                      {}
func (podStrategy) PrepareForUpdate(_ context.Context, _, _ runtime.Object)               {}
func (podStrategy) Validate(context.Context, runtime.Object) field.ErrorList              { return nil }
func (podStrategy) ValidateUpdate(_ context.Context, _, _ runtime.Object) field.ErrorList { return nil }
func (podStrategy) WarningsOnCreate(context.Context, runtime.Object) []string             { return nil }
func (podStrategy) WarningsOnUpdate(_ context.Context, _, _ runtime.Object) []string      { return nil }

func registryOn(t *testing.T, db *store.DB, collection *store.Collection[*examplev1.Pod], options ...apistorage.Option) (*registry.Store, error) {
	strategy := podStrategy{scheme, names.SimpleNameGenerator}
	r := &registry.Store{
		NewFunc: (&examplev1.Pod{}).DeepCopyObject, NewListFunc: (&examplev1.PodList{}).DeepCopyObject,
		DefaultQualifiedResource: pods, SingularQualifiedResource: pods, TableConvertor: rest.NewDefaultTableConvertor(pods),
		CreateStrategy: strategy, UpdateStrategy: strategy, DeleteStrategy: strategy,
	}
	t.Cleanup(r.Destroy)
	return r, apistorage.Complete(r, configure(t, db, options...).RESTOptionsGetter, collection)
}

func TestARegistryFollowsItsCollection(t *testing.T) {
	ctx, dir := request.WithNamespace(t.Context(), "ns"), t.TempDir()
	db, resource := openDB(t, dir), store.Resource[*examplev1.Pod]{APIVersion: "example.com/v1", Name: "capsules", Kind: "Capsule"}
	collection, err := store.NewCollection(db, resource)
	require.NoError(t, err)
	r, err := registryOn(t, db, collection, apistorage.WithoutGarbageCollector())
	require.NoError(t, err)
	add := func(name string) (runtime.Object, error) {
		return r.Create(ctx, &examplev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}}, nil, &metav1.CreateOptions{})
	}

	_, err = add(strings.Repeat("x", 2000))
	assert.True(t, apierrors.IsInvalid(err), "a name that the collection could not address: %v", err)

	created, err := add("a")
	require.NoError(t, err)
	tried, _, err := r.Update(ctx, "a", rest.DefaultUpdatedObjectInfo(created), nil, nil, false, &metav1.UpdateOptions{DryRun: []string{"All"}})
	require.NoError(t, err)
	assert.Equal(t, created.(metav1.Object).GetResourceVersion(), tried.(metav1.Object).GetResourceVersion())

	_, err = add("b")
	require.NoError(t, err)
	_, gone, err := r.Delete(ctx, "b", rest.ValidateAllObjectFunc, &metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)})
	require.NoError(t, err)
	assert.True(t, gone, "there is no collector to wait for")

	require.NoError(t, db.Close())
	_, err = store.NewCollection(openDB(t, dir), resource)
	assert.NoError(t, err, "the kind is still the collection's")
}

func TestARegistryOfAnotherScopeIsRefused(t *testing.T) {
	db := openDB(t, "")
	collection, err := store.NewCollection(db, store.Resource[*examplev1.Pod]{APIVersion: "v1", Name: "pods", ClusterScoped: true})
	require.NoError(t, err)
	_, err = registryOn(t, db, collection)
	assert.ErrorContains(t, err, "has the other scope")
}

func TestARegistryRefusesRulesThatItsWritesWouldBypass(t *testing.T) {
	type resource = store.Resource[*examplev1.Pod]
	for name, r := range map[string]resource{
		"TTLFunc":           {TTLFunc: func(*examplev1.Pod) time.Duration { return time.Hour }},
		"UniqueFields":      {UniqueFields: []string{"host"}, Fields: map[string]func(*examplev1.Pod) string{"host": (*examplev1.Pod).GetName}},
		"MultiValuedFields": {MultiValuedFields: map[string]func(*examplev1.Pod) []string{"finalizers": (*examplev1.Pod).GetFinalizers}},
	} {
		db := openDB(t, "")
		r.APIVersion, r.Name = "v1", "pods"
		collection, err := store.NewCollection(db, r)
		require.NoError(t, err)
		_, err = registryOn(t, db, collection)
		assert.ErrorContains(t, err, "which a registry cannot honor", name)
	}
}
