package dynamic_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

func TestNames(t *testing.T) {
	db := open(t)
	load(t, db, saved+"---"+octopusDefinition+"---"+octopus)
	for prefix, d := range map[string]catalogue.Description{
		"/registry/pods/":               {Resource: "pods", Kind: "Pod"},
		"/copies/pods/":                 {Resource: "pods", Kind: "Pod"},
		"/registry/metrics.test/pods/":  {Group: "metrics.test", Version: "v1", Resource: "pods", Kind: "PodMetrics"},
		"/registry/a.test/certificate/": {Group: "a.test", Resource: "certificates", Kind: "Certificate"},
		"/registry/b.test/certificate/": {Group: "b.test", Resource: "certificates", Kind: "Certificate"},
	} {
		plant(t, db, prefix, d, nil)
	}
	for prefix, all := range map[string][]string{
		"/registry/apps/deployments/":   {"deployments", "deployment", "Deployment", "deploy", "deploy.apps", "deployments.v1.apps"},
		"/registry/example.com/octopi/": {"octopi", "octopus", "oct", "Octopus.example.com"},
		"/registry/pods/":               {"pods", "po", "pods.v1."},
		"/copies/pods/":                 {"/copies/pods/"},
		"/registry/metrics.test/pods/":  {"pods.metrics.test", "podmetrics"},
		"/registry/b.test/certificate/": {"certificates.b.test"},
	} {
		for _, name := range all {
			r, err := dynamic.Find(t.Context(), db, name)
			assert.NoError(t, err, name)
			assert.Equal(t, prefix, r.KeyPrefix, name)
		}
	}
	for _, name := range []string{"", ".", "nodes", "deployments.v2.apps", "deployments.batch", "pods.test"} {
		_, err := dynamic.Find(t.Context(), db, name)
		assert.True(t, apierrors.IsNotFound(err), "%q: %v", name, err)
		assert.ErrorContains(t, err, "deployments.apps, octopi.example.com")
	}
	_, err := dynamic.Find(t.Context(), db, "certificates")
	assert.ErrorContains(t, err, "ambiguous: the database has certificates.a.test at")

	assert.Equal(t, []string{"deployments", "deployment", "deploy"}, dynamic.NamesOf(schema.GroupKind{Group: "apps", Kind: "Deployment"}))
}

func TestResourcesAreMeasured(t *testing.T) {
	dir, clock := t.TempDir(), clocktesting.NewFakeClock(time.Unix(1e9, 0))
	db, err := store.Open(dir, store.WithClock(clock))
	require.NoError(t, err)
	for name, ttl := range map[string]time.Duration{"brief": time.Minute, "long": time.Hour} {
		collection(t, db, store.Resource[*corev1.Event]{APIVersion: "v1", Name: "events", TTL: ttl}, &corev1.Event{ObjectMeta: named("a", name)})
	}
	for name, ttl := range map[string]time.Duration{"long": time.Hour, "lasting": 0} {
		collection(t, db, store.Resource[*corev1.Pod]{APIVersion: "v1", Name: "pods", TTL: ttl}, &corev1.Pod{ObjectMeta: named("a", name)})
	}
	require.NoError(t, db.Close())

	clock.Step(time.Minute)
	db, err = store.Open(dir, store.WithClock(clock), store.ReadOnly())
	require.NoError(t, err)
	defer db.Close()
	resources, err := dynamic.Resources(t.Context(), db)
	require.NoError(t, err)
	for i := range resources {
		assert.Positive(t, resources[i].Bytes)
		resources[i].Bytes = 0
	}
	assert.Equal(t, []dynamic.Resource{
		{Version: "v1", Name: "events", Kind: "Event", KeyPrefix: "/registry/events/", Objects: 2, Overdue: 1, TTL: time.Hour},
		{Version: "v1", Name: "pods", Kind: "Pod", KeyPrefix: "/registry/pods/", Objects: 2},
	}, resources)

	_, err = tryImport(t, db, saved, dynamic.ImportOptions{})
	assert.ErrorIs(t, err, store.ErrReadOnly)
}

func TestNoDatabase(t *testing.T) {
	closed := open(t)
	require.NoError(t, closed.Close())
	for _, db := range []*store.DB{nil, {}, closed} {
		_, listErr := dynamic.Resources(t.Context(), db)
		_, openErr := dynamic.Open(t.Context(), db, "pods")
		_, checkErr := dynamic.Check(t.Context(), db)
		_, importErr := tryImport(t, db, saved, dynamic.ImportOptions{})
		_, objectsErr := collect(dynamic.Objects(t.Context(), db, dynamic.Query{}))
		_, changesErr := collect(dynamic.Changes(t.Context(), db, dynamic.Query{}, ""))
		for _, err := range []error{listErr, openErr, checkErr, importErr, objectsErr, changesErr} {
			assert.Regexp(t, "a DB from|is closed", err)
		}
	}
}

func TestNamesAsKubectlResolvesThem(t *testing.T) {
	db := open(t)
	load(t, db, saved+"---"+gadgetDefinition+"---"+gadgets)
	for prefix, d := range map[string]catalogue.Description{
		"/registry/example.com/deployments/":       {Group: "example.com", Resource: "deployments", Kind: "Deployment"},
		"/registry/storage.k8s.io/storageclasses/": {Group: "storage.k8s.io", Resource: "storageclasses", Kind: "StorageClass"},
	} {
		plant(t, db, prefix, d, nil)
	}
	for name, want := range map[string]string{
		"deployments": "deployments.apps", "deployments.example": "deployments.example.com",
		"sc.storage": "storageclasses.storage.k8s.io", "gd": "gadgets.example.com", "gd.example.com": "gadgets.example.com",
	} {
		assert.Equal(t, want, must(dynamic.Find(t.Context(), db, name)).String(), name)
	}

	for category, want := range map[string][]string{
		"all": {"prod/web"}, "toys": {"default/g", "default/plain"}, "api-extensions": {"/gadgets.example.com"},
	} {
		assert.Equal(t, want, names(t, db, dynamic.Query{Resources: []string{category}}), category)
	}
}

// An import from etcd used to name each resource after the last segment of its keys.
func TestResourcesNamedAfterTheirKeysGetTheirRealNames(t *testing.T) {
	db := open(t)
	plant(t, db, "/registry/minions/", catalogue.Description{Resource: "minions", Kind: "Node"},
		map[string]string{"n1": `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n1"}}`})
	plant(t, db, "/registry/services/specs/", catalogue.Description{Resource: "specs", Kind: "Service", Namespaced: true}, nil)

	assert.Equal(t, "[nodes services]", fmt.Sprint(must(dynamic.Resources(t.Context(), db))))
	for _, name := range []string{"nodes", "no", "minions"} {
		assert.Equal(t, []string{"/n1"}, names(t, db, dynamic.Query{Resources: []string{name}}), name)
	}
	_, err := must(dynamic.Open(t.Context(), db, "nodes")).Get(t.Context(), "", "n2")
	assert.EqualError(t, err, `nodes "n2" not found`)
}
