package apistorage_test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/apis/example"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage"
	"github.com/logbook/logbook/store/internal/kube/decorator"
)

// countingCodec counts decodes, each of which would be a call of a conversion webhook.
type countingCodec struct {
	runtime.Codec
	decodes atomic.Int64
}

func (c *countingCodec) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	c.decodes.Add(1)
	return c.Codec.Decode(data, defaults, into)
}

func countedStorage(t *testing.T, db *store.DB, options ...apistorage.Option) (storage.Interface, *countingCodec) {
	t.Helper()
	codec := &countingCodec{Codec: podCodec}
	config := (&storagebackend.Config{Codec: codec}).ForResource(pods)
	triggers := storage.IndexerFuncs{"spec.nodeName": nodeOf}
	s, destroy, err := decorator.Call(apistorage.Decorator(db, options...),
		decorator.Arguments{Config: config, ResourcePrefix: "/pods", NewObject: newPod, Attributes: nodeAttributes, Triggers: triggers})
	require.NoError(t, err)
	t.Cleanup(destroy)
	return s, codec
}

func nodeAttributes(obj runtime.Object) (labels.Set, fields.Set, error) {
	return nil, fields.Set{"spec.nodeName": nodeOf(obj)}, nil
}

func createMany(t *testing.T, s storage.Interface, count, size int) {
	for i := range count {
		pod := podNamed(fmt.Sprint(i))
		pod.Annotations = map[string]string{"padding": strings.Repeat("x", size)}
		create(t, s, pod)
	}
}

func raiseGeneration(t *testing.T, s storage.Interface, name string) {
	t.Helper()
	raise := storage.SimpleUpdate(func(obj runtime.Object) (runtime.Object, error) {
		obj.(*example.Pod).Generation++
		return obj, nil
	})
	var out example.Pod
	require.NoError(t, s.GuaranteedUpdate(t.Context(), "/pods/ns/"+name, &out, false, nil, raise, nil))
	out.Annotations["padding"] = "altered by the writer"
}

func TestAChangeIsDecodedOnceHoweverManyWatch(t *testing.T) {
	const objects = 10
	for name, options := range map[string][]store.Option{"from the ring": nil, "from history": {store.WithRing(1, 1)}} {
		t.Run(name, func(t *testing.T) {
			s, codec := countedStorage(t, openDB(t, t.TempDir(), options...))
			asHandler := request.WithRequestInfo(t.Context(), &request.RequestInfo{Verb: "watch"})
			selected := from("1")
			selected.Predicate.Field = fields.OneTermEqualSelector("spec.nodeName", "")
			indexed := selected
			indexed.Predicate.IndexFields = []string{"spec.nodeName"}
			var watchers []watch.Interface
			for range 25 {
				watchers = append(watchers, startWatch(t.Context(), t, s, from("1")), startWatch(asHandler, t, s, from("1")),
					startWatch(asHandler, t, s, selected), startWatch(asHandler, t, s, indexed))
			}

			createMany(t, s, objects, 100)
			for i := range objects {
				raiseGeneration(t, s, fmt.Sprint(i))
			}
			for i := range objects {
				require.NoError(t, s.Delete(t.Context(), fmt.Sprint("/pods/ns/", i), newPod(), nil, nil, nil, storage.DeleteOptions{}))
			}
			for _, w := range watchers {
				for i := range 3 * objects {
					expect(t, w, fmt.Sprint([]string{"ADDED ", "MODIFIED ", "DELETED "}[i/objects], i%objects))
				}
			}
			assert.EqualValues(t, 2*objects, codec.decodes.Load(), "the writers' read-backs, and nothing for a deletion")
		})
	}
}

func TestARepeatedListThatFitsDecodesNothingEvenAfterUpdates(t *testing.T) {
	const objects, size = 40, 100_000
	s, codec := countedStorage(t, openDB(t, "", store.WithDecodedLimit(objects*size*5/4)))
	createMany(t, s, objects, size)
	decodesOfAList := func(generation int64) int64 {
		before, items := codec.decodes.Load(), list(t, s, from("")).Items
		require.Len(t, items, objects)
		for _, pod := range items {
			require.Equal(t, generation, pod.Generation)
			require.Len(t, pod.Annotations["padding"], size)
			pod.Annotations["padding"] = "altered by the reader"
		}
		return codec.decodes.Load() - before
	}
	assert.EqualValues(t, objects, decodesOfAList(0))
	assert.Zero(t, decodesOfAList(0))
	for i := range objects {
		raiseGeneration(t, s, fmt.Sprint(i))
	}
	assert.Zero(t, decodesOfAList(1))
	assert.EqualValues(t, 3*objects, codec.decodes.Load(), "one for each change, and the first list")
}

func TestStreamingListsEncodeAnObjectOnce(t *testing.T) {
	const objects, size = 5, 50_000
	db := openDB(t, "")
	s, _ := countedStorage(t, db, apistorage.WithSharedListItems())
	createMany(t, s, objects, size)
	encodesOfAList := func(id runtime.Identifier) (encodes int) {
		w := startWatch(request.WithRequestInfo(t.Context(), &request.RequestInfo{Verb: "watch"}), t, s, from(""))
		defer w.Stop()
		for _, pod := range list(t, s, from("")).Items {
			_, obj := next(t, w)
			var got bytes.Buffer
			require.NoError(t, obj.(runtime.CacheableObject).CacheEncode(id, func(obj runtime.Object, w io.Writer) error {
				encodes++
				return podCodec.Encode(obj, w)
			}, &got))
			require.Equal(t, runtime.EncodeOrDie(podCodec, &pod), got.String())
		}
		return encodes
	}
	list(t, s, from(""))
	before := db.Stats().DecodedBytes
	assert.Equal(t, objects, encodesOfAList("one"))
	assert.Zero(t, encodesOfAList("one"))
	assert.InDelta(t, 1000, db.Stats().DecodedBytes-before, 900, "only what differs from the stored bytes is kept")

	raiseGeneration(t, s, "0")
	assert.Equal(t, objects, encodesOfAList("another"))
	assert.Equal(t, 1, encodesOfAList("one"))
	for range 2 {
		assert.Equal(t, objects, encodesOfAList(`{"target":"meta.k8s.io/v1, Kind=Table"}`), "a table shows ages")
	}
}
