package objects_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
	"github.com/logbook/logbook/store/internal/objects/decodecache"
	"github.com/logbook/logbook/store/internal/objects/secondary"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

const prefix = "/maps/"

// countingCodec stores ConfigMaps, and counts its decodes.
type countingCodec struct {
	decodes atomic.Int64
}

func (*countingCodec) Empty() runtime.Object { return &corev1.ConfigMap{} }

func (*countingCodec) Encode(obj runtime.Object) ([]byte, error) {
	return obj.(*corev1.ConfigMap).Marshal()
}

func (c *countingCodec) Decode(data []byte) (runtime.Object, error) {
	c.decodes.Add(1)
	obj := &corev1.ConfigMap{}
	return obj, obj.Unmarshal(data)
}

func colorOf(obj runtime.Object) string {
	return obj.(*corev1.ConfigMap).Data["color"]
}

// fixture is a store with a handle on ConfigMaps, which are indexed by color.
type fixture struct {
	t       *testing.T
	store   *objects.Store
	handle  *objects.Handle
	codec   *countingCodec
	indexed atomic.Int64           // the calls of the index function
	onIndex atomic.Pointer[func()] // runs in the next of them
}

func newFixture(t *testing.T, config objects.Config) *fixture {
	t.Helper()
	return newFixtureOn(t, log.NewMemory(), config)
}

func newFixtureOn(t *testing.T, commitLog log.Log, config objects.Config) *fixture {
	t.Helper()
	db, err := access.Open(commitLog, config)
	require.NoError(t, err)
	storetest.Cleanup(t, db)
	f := &fixture{t: t, store: storetest.Inside(db), codec: &countingCodec{}}
	f.handle = f.open(decodecache.Decoding{})
	return f
}

func (f *fixture) open(decoding decodecache.Decoding) *objects.Handle {
	f.t.Helper()
	byColor := func(obj runtime.Object) ([]string, error) {
		f.indexed.Add(1)
		hook := f.onIndex.Swap(nil)
		if hook != nil {
			(*hook)()
		}
		return []string{colorOf(obj)}, nil
	}
	handle, err := f.store.NewHandle(f.t.Context(), objects.Layout{
		Prefix: prefix, Description: catalogue.Description{Kind: "ConfigMap"}, Codec: f.codec, Decoding: decoding, Indexes: []secondary.Index{byColor},
	})
	require.NoError(f.t, err)
	return handle
}

// paint creates or updates an object, and deletes it if color is empty.
func (f *fixture) paint(name, color string) {
	f.t.Helper()
	_, err := f.store.WriteWithRetry(f.t.Context(), func(latest *objects.PlanReader) (objects.Write, error) {
		current, err := latest.Read(prefix + name)
		if color == "" {
			return objects.PlanDelete(current, f.codec.Empty()), err
		}
		obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"color": color}}
		return f.handle.PlanPut(latest.Context(), prefix+name, current, obj, 0)
	})
	require.NoError(f.t, err)
}

func (f *fixture) head() int64 {
	return f.store.Records().State().Head
}

func withColor(color string) objects.Selection {
	return objects.Selection{
		Scope: mvcc.Scope{Key: prefix}, Term: &secondary.Term{Value: color},
		Match: func(obj runtime.Object) bool { return colorOf(obj) == color },
	}
}

func (f *fixture) names(q objects.Query) (names []string) {
	f.t.Helper()
	page, err := f.handle.List(f.t.Context(), q)
	require.NoError(f.t, err)
	for _, item := range page.Items {
		names = append(names, item.Object.(*corev1.ConfigMap).Name)
	}
	return names
}

func (f *fixture) list(color string) []string {
	f.t.Helper()
	return f.names(objects.Query{Selection: withColor(color)})
}

func (f *fixture) watch(color string, after int64) watch.Interface {
	f.t.Helper()
	w, err := f.handle.Watch(f.t.Context(), objects.WatchQuery{Selection: withColor(color), Watch: rv.Watch{Version: rv.FromRevision(after)}})
	require.NoError(f.t, err)
	return w
}

// received returns what w has sent so far. It needs a synctest bubble.
func received(w watch.Interface) (events []string) {
	for synctest.Wait(); len(w.ResultChan()) > 0; synctest.Wait() {
		event := <-w.ResultChan()
		events = append(events, string(event.Type)+" "+event.Object.(*corev1.ConfigMap).Name)
	}
	return events
}
