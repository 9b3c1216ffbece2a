package dynamic_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
)

// story makes the versions 2 to 8, in two resources by turns.
func story(t *testing.T) *store.DB {
	t.Helper()
	db := open(t)
	pods := collection(t, db, store.Resource[*corev1.Pod]{APIVersion: "v1", Name: "pods"}, &corev1.Pod{ObjectMeta: named("prod", "web")})
	nodes := collection(t, db, store.Resource[*corev1.Node]{APIVersion: "v1", Name: "nodes", ClusterScoped: true}, &corev1.Node{ObjectMeta: named("", "n1")})
	must(pods.Create(t.Context(), &corev1.Pod{ObjectMeta: named("prod", "web-2"), Spec: corev1.PodSpec{NodeName: "n1", HostNetwork: true}}))
	must(pods.Modify(t.Context(), "prod", "web", func(p *corev1.Pod) error {
		p.Labels = map[string]string{"app": "web"}
		return nil
	}))
	must(nodes.Create(t.Context(), &corev1.Node{ObjectMeta: named("", "n2")}))
	must(pods.Delete(t.Context(), "prod", "web", nil))
	must(pods.Create(t.Context(), &corev1.Pod{ObjectMeta: named("dev", "web")}))
	return db
}

func TestObjects(t *testing.T) {
	db, pods := story(t), []string{"pods"}
	for _, test := range []struct {
		dynamic.Query
		want []string
	}{
		{dynamic.Query{}, []string{"/n1", "/n2", "dev/web", "prod/web-2"}},
		{dynamic.Query{At: "4"}, []string{"/n1", "prod/web", "prod/web-2"}},
		{dynamic.Query{Namespace: "dev"}, []string{"dev/web"}},
		{dynamic.Query{Namespace: "dev", Resources: []string{"po", "no", "pod"}}, []string{"dev/web", "/n1", "/n2"}},
		{dynamic.Query{Name: "web"}, []string{"dev/web"}},
		{dynamic.Query{Name: "web", Namespace: "prod"}, nil},
		{dynamic.Query{LabelSelector: "app=web", At: "6"}, []string{"prod/web"}},
		{dynamic.Query{Resources: pods, FieldSelector: "spec.nodeName=n1,spec.hostNetwork=true"}, []string{"prod/web-2"}},
		{dynamic.Query{Resources: pods, FieldSelector: "spec.nodeName!=n1,spec.hostNetwork=false"}, []string{"dev/web"}},
	} {
		assert.Equal(t, test.want, names(t, db, test.Query), "%+v", test.Query)
	}
	for _, err := range dynamic.Objects(t.Context(), db, dynamic.Query{}) {
		require.NoError(t, err)
		break // which must be heeded, or the loop panics
	}
}

func TestBadQueries(t *testing.T) {
	db := story(t)
	require.NoError(t, db.Compact(t.Context(), "4"))
	for want, q := range map[string]dynamic.Query{
		"invalid resourceVersion": {At: "x"},
		"too old":                 {At: "3"},
		"Too large":               {At: "9"},
		"invalid labelSelector":   {LabelSelector: "a in"},
		"invalid fieldSelector":   {FieldSelector: "a"},
		"invalid namespace":       {Namespace: "a/b"},
		"invalid name":            {Name: "a/b"},
		"no resource":             {Resources: []string{"pods", "jobs"}},
	} {
		_, err := collect(dynamic.Objects(t.Context(), db, q))
		assert.ErrorContains(t, err, want)
		_, err = collect(dynamic.Changes(t.Context(), db, q, ""))
		assert.ErrorContains(t, err, want)
	}
	_, err := collect(dynamic.Changes(t.Context(), db, dynamic.Query{}, "3"))
	assert.True(t, apierrors.IsResourceExpired(err), err)
}

func TestChanges(t *testing.T) {
	db := story(t)
	changes := func(q dynamic.Query, since string) []string {
		return describe(t, dynamic.Changes(t.Context(), db, q, since))
	}
	all := []string{"2 ADDED web", "3 ADDED n1", "4 ADDED web-2", "5 MODIFIED web", "6 ADDED n2", "7 DELETED web", "8 ADDED web"}
	assert.Equal(t, all, changes(dynamic.Query{}, ""))
	assert.Equal(t, all[2:5], changes(dynamic.Query{At: "6"}, "3"))
	assert.Equal(t, []string{"5 MODIFIED web", "7 DELETED web"}, changes(dynamic.Query{LabelSelector: "app"}, ""))
	assert.Equal(t, []string{"2 ADDED web", "5 MODIFIED web"}, changes(dynamic.Query{Namespace: "prod", Name: "web", LabelSelector: "!app"}, ""))
	for _, err := range dynamic.Changes(t.Context(), db, dynamic.Query{}, "") {
		require.NoError(t, err)
		break // which must leave no goroutine
	}
}

func TestHistory(t *testing.T) {
	db := story(t)
	history := dynamic.History(t.Context(), db, "pods", "prod", "web")
	assert.Equal(t, []string{"2 ADDED web", "5 MODIFIED web", "7 DELETED web"}, describe(t, history))

	require.NoError(t, db.Compact(t.Context(), "6"))
	assert.Equal(t, []string{"5 MODIFIED web", "7 DELETED web"}, describe(t, history))
	assert.Nil(t, must(collect(history))[0].Previous)
	assert.Equal(t, []string{"3 ADDED n1"}, describe(t, dynamic.History(t.Context(), db, "nodes", "", "n1")))

	require.NoError(t, db.Compact(t.Context(), "8"))
	_, err := collect(history)
	assert.True(t, apierrors.IsNotFound(err), err)
	_, err = collect(dynamic.History(t.Context(), db, "pods", "", "web"))
	assert.ErrorContains(t, err, "needs a name, and a namespace")
}
