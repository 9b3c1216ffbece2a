package apistorage_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/apitesting"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/apis/example"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/sharding"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/util/feature"
	featuretesting "k8s.io/component-base/featuregate/testing"

	"github.com/logbook/logbook/store/apistorage"
	"github.com/logbook/logbook/store/internal/kube/decorator"
)

func onNode(node, version string) storage.ListOptions {
	opts := from(version)
	opts.Predicate.Field, opts.Predicate.IndexFields = fields.OneTermEqualSelector("spec.nodeName", node), []string{"spec.nodeName"}
	opts.Predicate.GetAttrs = func(obj runtime.Object) (labels.Set, fields.Set, error) {
		return nil, fields.Set{"spec.nodeName": nodeOf(obj)}, nil
	}
	return opts
}

func TestAnIndexedListLooksOnlyAtItsMatches(t *testing.T) {
	s, _ := newStorage(t, openDB(t, ""), podCodec, nil)
	for i := range 100 {
		pod := podNamed(fmt.Sprint("p", i))
		pod.Spec.NodeName = fmt.Sprint("n", i%50)
		create(t, s, pod)
	}
	opts, examined := onNode("n7", ""), 0
	attributes := opts.Predicate.GetAttrs
	opts.Predicate.GetAttrs = func(obj runtime.Object) (labels.Set, fields.Set, error) {
		examined++
		return attributes(obj)
	}
	assert.Equal(t, []string{"p57", "p7"}, namesIn(list(t, s, opts)))
	assert.Equal(t, 2, examined)
}

func TestListItemsAreSharedOnlyOnRequest(t *testing.T) {
	db := openDB(t, "")
	private, _ := newStorage(t, db, podCodec, nil)
	shared, _ := newStorage(t, db, podCodec, nil, apistorage.WithSharedListItems())
	pod := podNamed("a")
	pod.Spec.ActiveDeadlineSeconds = new(int64(1))
	create(t, private, pod)

	listed := func(s storage.Interface) *int64 { return list(t, s, from("")).Items[0].Spec.ActiveDeadlineSeconds }
	firstPrivate, firstShared := listed(private), listed(shared)
	assert.NotSame(t, firstPrivate, listed(private))
	assert.Same(t, firstShared, listed(shared))

	var got example.Pod
	require.NoError(t, shared.Get(t.Context(), "/pods/ns/a", storage.GetOptions{}, &got))
	assert.NotSame(t, listed(shared), got.Spec.ActiveDeadlineSeconds)
}

func TestCodecsShareAPrefix(t *testing.T) {
	db := openDB(t, "")
	asProtobuf := codecs.CodecForVersions(protobuf.NewSerializer(scheme, scheme), codecs.UniversalDeserializer(),
		examplev1.SchemeGroupVersion, runtime.InternalGroupVersioner)
	binary, _ := newStorage(t, db, asProtobuf, nil)
	text, _ := newStorage(t, db, apitesting.TestCodec(codecs, examplev1.SchemeGroupVersion), nil)
	w := startWatch(t.Context(), t, text, from("1"))

	create(t, binary, podNamed("a"))
	create(t, text, podNamed("b"))
	expect(t, w, "ADDED a", "ADDED b")
	assert.Equal(t, list(t, text, from("")), list(t, binary, from("")))
}

func TestShardsPartTheObjects(t *testing.T) {
	featuretesting.SetFeatureGateDuringTest(t, feature.DefaultFeatureGate, features.ShardedListAndWatch, true)
	s, _ := newStorage(t, openDB(t, ""), podCodec, nil)
	var all, sharded []string
	for i := range 20 {
		pod := podNamed(fmt.Sprint("p", i))
		pod.UID = types.UID(fmt.Sprintf("%x-uid", i*2654435761))
		all = append(all, create(t, s, pod).Name)
	}

	for _, bounds := range []string{"'0x0000000000000000', '0x8000000000000000'", "'0x8000000000000000', '0x10000000000000000'"} {
		opts := from("")
		var err error
		opts.Predicate.ShardSelector, err = sharding.Parse("shardRange(object.metadata.uid, " + bounds + ")")
		require.NoError(t, err)
		shard := list(t, s, opts)
		require.NotEmpty(t, shard.Items)
		assert.Equal(t, opts.Predicate.ShardSelector.String(), shard.ShardInfo.Selector)
		sharded = append(sharded, namesIn(shard)...)

		w := startWatch(t.Context(), t, s, opts)
		for _, name := range namesIn(shard) {
			expect(t, w, "ADDED "+name)
		}
	}
	assert.ElementsMatch(t, all, sharded)
}

func TestALongSharedListHasEveryItemInOrder(t *testing.T) {
	s, _ := newStorage(t, openDB(t, ""), podCodec, nil, apistorage.WithSharedListItems())
	names := make([]string, 9<<10+1)
	for i := range names {
		names[i] = create(t, s, podNamed(fmt.Sprintf("p%05d", i))).Name
	}
	assert.Equal(t, names, namesIn(list(t, s, from(""))))
}

func TestSharedUnstructuredItemsCanBeGivenAKind(t *testing.T) {
	newObject := func() runtime.Object { return &unstructured.Unstructured{} }
	config := (&storagebackend.Config{Codec: unstructured.UnstructuredJSONScheme}).ForResource(pods)
	s, destroy, err := decorator.Call(apistorage.Decorator(openDB(t, ""), apistorage.WithSharedListItems()),
		decorator.Arguments{Config: config, ResourcePrefix: "/pods", NewObject: newObject})
	require.NoError(t, err)
	defer destroy()
	require.NoError(t, s.Create(t.Context(), "/pods/ns/a", &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Pod"}}, nil, 0))
	for range 2 {
		var out unstructured.UnstructuredList
		require.NoError(t, s.GetList(t.Context(), "/pods", from(""), &out))
		assert.Equal(t, "example.com/v1", out.Items[0].GetAPIVersion())
		out.Items[0].SetAPIVersion("example.com/v2")
	}
}
