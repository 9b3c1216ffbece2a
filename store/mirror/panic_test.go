package mirror_test

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/mirror"
)

// hookedCodec calls a function with each object that it handles.
type hookedCodec struct {
	*codec.Codec[*corev1.ConfigMap]
	onEncode, onDecode func(*corev1.ConfigMap)
}

func (c hookedCodec) Encode(obj *corev1.ConfigMap) ([]byte, error) {
	c.onEncode(obj)
	return c.Codec.Encode(obj)
}

func (c hookedCodec) Decode(data []byte) (*corev1.ConfigMap, error) {
	obj, err := c.Codec.Decode(data)
	c.onDecode(obj)
	return obj, err
}

func withHooks(t *testing.T, onEncode, onDecode func(*corev1.ConfigMap)) store.Resource[*corev1.ConfigMap] {
	plain, err := codec.New[*corev1.ConfigMap](corev1.SchemeGroupVersion.WithKind("ConfigMap"), codec.Auto)
	require.NoError(t, err)
	resource := configMaps
	resource.Codec = hookedCodec{plain, onEncode, onDecode}
	return resource
}

func mirrorOf(t *testing.T, resource store.Resource[*corev1.ConfigMap], source mirror.Source) *mirror.Mirror[*corev1.ConfigMap] {
	m, err := mirror.New(openDB(t), resource)
	require.NoError(t, err)
	follow(t, m, source)
	return m
}

// trap panics while it is armed.
type trap struct{ armed atomic.Bool }

func (p *trap) touch() {
	if p.armed.Load() {
		panic("a bug of the user's")
	}
}

func TestAnObjectOnWhichTheEncoderPanicsIsSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east := &connection{simulated: newSimulated(traits{})}
		m := mirrorOf(t, withHooks(t, func(obj *corev1.ConfigMap) {
			if obj.Name == "east.a" {
				panic("a bug of the user's")
			}
		}, func(*corev1.ConfigMap) {}), east.source())
		east.set("1", "a", "b")
		settle()
		assert.Equal(t, map[string]string{"east.b": "1"}, values(t, m))
		assert.EqualValues(t, 1, statusOf(t, m, "east").Skipped)
		assert.True(t, statusOf(t, m, "east").Incomplete)
	})
}

func TestADecoderThatPanicsIsReportedAndRetried(t *testing.T) {
	for name, change := range map[string]func(*connection){
		"in a watch": func(c *connection) { c.set("2", "a") },
		"in a list":  func(c *connection) { c.deleteCorrupt("a") },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var bug trap
				east := &connection{simulated: newSimulated(traits{})}
				east.set("1", "a")
				m := mirrorOf(t, withHooks(t, func(*corev1.ConfigMap) {}, func(*corev1.ConfigMap) { bug.touch() }), east.source())
				bug.armed.Store(true)
				change(east)
				settle()
				assert.ErrorContains(t, statusOf(t, m, "east").Err, "a bug of the user's")

				bug.armed.Store(false)
				pass(time.Minute)
				assert.Equal(t, east.contents(), contents(t, m))
				assert.NoError(t, statusOf(t, m, "east").Err)
			})
		})
	}
}

func TestAFieldFunctionThatPanicsFailsOnlyItsReaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east, resource := &connection{simulated: newSimulated(traits{})}, configMaps
		resource.Fields = map[string]func(*corev1.ConfigMap) string{"odd": func(*corev1.ConfigMap) string { panic("a bug of the user's") }}
		resource.IndexedFields = []string{"odd"}
		m := mirrorOf(t, resource, east.source())
		assert.Empty(t, all(t, m, metav1.ListOptions{FieldSelector: "odd=1"}), "this starts the index")
		east.set("1", "a")
		settle()
		assert.Equal(t, east.contents(), contents(t, m))
		assert.ErrorContains(t, errorOf(m.Collection().List(t.Context(), "", metav1.ListOptions{FieldSelector: "odd=1"})), "a bug of the user's")
	})
}

type roundTripperFunc func(*http.Request) (*http.Response, error)

func (f roundTripperFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

type trappedBody struct {
	io.ReadCloser
	bug *trap
}

func (b trappedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.bug.touch()
	return n, err
}

func TestATransportThatPanicsIsReported(t *testing.T) {
	for _, where := range []string{"request", "body"} {
		t.Run(where, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var bug trap
				east := newCluster(t, "east")
				source := east.source()
				source.Config.Wrap(func(next http.RoundTripper) http.RoundTripper {
					return roundTripperFunc(func(r *http.Request) (*http.Response, error) {
						if where == "request" {
							bug.touch()
						}
						response, err := next.RoundTrip(r)
						if err == nil {
							response.Body = trappedBody{response.Body, &bug}
						}
						return response, err
					})
				})
				m := newMirror(t, openDB(t), source)
				bug.armed.Store(true)
				east.set("a", "1")
				settle()
				assert.ErrorContains(t, statusOf(t, m, "east").Err, "a bug of the user's")

				bug.armed.Store(false)
				pass(time.Minute)
				assert.Equal(t, map[string]string{"east.a": "1"}, values(t, m))
			})
		})
	}
}

// brokenWatch panics in each of its methods.
type brokenWatch struct{ watch.Interface }

func TestAWatchThatPanicsIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMirror(t, openDB(t), answering(emptyList("v0", ""), func() watch.Interface { return brokenWatch{} }))
		settle()
		assert.ErrorContains(t, statusOf(t, m, "odd").Err, "watch panicked")
	})
}
