package dynamic_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	crdv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

func TestEveryFormatIsReadAndWritten(t *testing.T) {
	for _, format := range []codec.Format{codec.Protobuf, codec.JSON, codec.CBOR} {
		db := open(t)
		typed := collection(t, db, store.Resource[*corev1.Secret]{APIVersion: "v1", Name: "secrets", Format: format, TTL: time.Hour},
			&corev1.Secret{ObjectMeta: named("prod", "a"), Data: map[string][]byte{"k": {0xff}}, Type: "Opaque"})
		secrets, err := dynamic.Open(t.Context(), db, "secret")
		require.NoError(t, err)
		assert.Equal(t, time.Hour, secrets.Resource().TTL)

		changed, err := secrets.Modify(t.Context(), "prod", "a", func(obj *unstructured.Unstructured) error {
			return unstructured.SetNestedField(obj.Object, "Other", "type")
		})
		require.NoError(t, err, format)
		assert.Equal(t, map[string]any{"k": "/w=="}, changed.Object["data"], format)
		secret, err := typed.Get(t.Context(), "prod", "a")
		require.NoError(t, err, format)
		assert.Equal(t, corev1.SecretType("Other"), secret.Type)
		assert.Equal(t, []byte{0xff}, secret.Data["k"])

		for field, want := range map[string]string{"data": "cannot unmarshal", "kind": "not a Secret"} {
			_, err = secrets.Modify(t.Context(), "prod", "a", func(obj *unstructured.Unstructured) error {
				return unstructured.SetNestedField(obj.Object, "Wrong", field)
			})
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestMixedVersionsWithNoneInTheCatalogue(t *testing.T) {
	db := open(t)
	plant(t, db, "/registry/example.com/widgets/", catalogue.Description{Group: "example.com", Resource: "widgets", Kind: "Widget"}, map[string]string{
		"a": `{"apiVersion":"example.com/v2","kind":"Widget","metadata":{"name":"a"}}`,
		"b": `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"b"}}`,
	})
	widgets, err := dynamic.Open(t.Context(), db, "widgets")
	require.NoError(t, err)
	list, err := widgets.List(t.Context(), "", metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, list.Items, 2)
	assert.Equal(t, []string{"example.com/v2", "example.com/v2", "example.com/v1"},
		[]string{list.APIVersion, list.Items[0].GetAPIVersion(), list.Items[1].GetAPIVersion()})
}

func TestOldDefinitionsComeAsV1(t *testing.T) {
	db := open(t)
	collection(t, db,
		store.Resource[*crdv1beta1.CustomResourceDefinition]{APIVersion: "apiextensions.k8s.io/v1beta1", Name: "customresourcedefinitions", ClusterScoped: true},
		&crdv1beta1.CustomResourceDefinition{ObjectMeta: named("", "octopi.example.com"), Spec: crdv1beta1.CustomResourceDefinitionSpec{
			Group: "example.com", Version: "v1", Names: crdv1beta1.CustomResourceDefinitionNames{Plural: "octopi", Kind: "Octopus"},
		}})
	crds := objects(t, db, dynamic.Query{Resources: []string{"crd"}})
	require.Len(t, crds, 1)
	assert.Equal(t, "apiextensions.k8s.io/v1", crds[0].GetAPIVersion())

	assert.Empty(t, load(t, db, octopus).Warnings)
	assert.Equal(t, []string{"default/a"}, names(t, db, dynamic.Query{Resources: []string{"octopi"}}))
}

func TestWhatCannotBeRead(t *testing.T) {
	db := open(t)
	plant(t, db, "/registry/secrets/", catalogue.Description{Resource: "secrets", Kind: "Secret", Namespaced: true, Encrypted: true},
		map[string]string{"a/a": "k8s:enc:aesgcm:v1:key:..."})
	_, err := dynamic.Open(t.Context(), db, "secrets")
	assert.ErrorContains(t, err, "secrets are encrypted")
	_, err = collect(dynamic.Objects(t.Context(), db, dynamic.Query{}))
	assert.ErrorContains(t, err, "secrets are encrypted")
	_, err = tryImport(t, db, "apiVersion: v1\nkind: Secret\nmetadata: {name: b}", dynamic.ImportOptions{})
	assert.ErrorContains(t, err, `f:1: Secret "b": secrets are encrypted`)

	collection(t, db, store.Resource[*corev1.Pod]{APIVersion: "example.com/v1", Name: "gadgets", Kind: "Gadget"}, &corev1.Pod{ObjectMeta: named("a", "a")})
	_, err = collect(dynamic.Objects(t.Context(), db, dynamic.Query{Resources: []string{"gadgets"}}))
	assert.ErrorContains(t, err, "the protobuf of example.com/v1 Gadget, which is not built into Kubernetes")

	plant(t, db, "/own/", catalogue.Description{Resource: "things", Kind: "Thing"}, map[string]string{"a": "<thing/>", "b": "k8s:enc:..."})
	load(t, db, configMap("a", "1"))
	_, err = tryImport(t, db, configMap("a", "2"), dynamic.ImportOptions{Replace: true})
	require.NoError(t, err)
	report, err := dynamic.Check(t.Context(), db)
	require.NoError(t, err)
	assert.Equal(t, dynamic.CheckReport{Decoded: 2, Skipped: 4}, report)

	plant(t, db, "/bad/", catalogue.Description{Resource: "faults", Kind: "Fault"}, map[string]string{"a": `{"kind":`, "b": "k8s\x00\xff", "c": "\xd9\xd9\xf7\xff"})
	require.NoError(t, db.Compact(t.Context(), db.Stats().Revision.String()))
	report, err = dynamic.Check(t.Context(), db)
	assert.ErrorContains(t, err, `"/bad/b"`)
	assert.Equal(t, dynamic.CheckReport{Decoded: 1, Skipped: 4, Unreadable: 3}, report)
}

func FuzzStoredValue(f *testing.F) {
	for _, seed := range []string{configMap("a", "b"), `{"metadata":1}`, "k8s\x00\n\t\n\x02v1\x12\x03Pod", "\xd9\xd9\xf7\xa0",
		`{"apiVersion":"apiextensions.k8s.io/v1beta1","kind":"CustomResourceDefinition"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		db := open(t)
		plant(t, db, "/things/", catalogue.Description{Resource: "things", Kind: "Thing"}, map[string]string{"a": value})
		if found, err := collect(dynamic.Objects(t.Context(), db, dynamic.Query{LabelSelector: "!absent"})); err != nil {
			assert.ErrorContains(t, err, "/things/a")
		} else {
			assert.Len(t, found, 1)
		}
	})
}
