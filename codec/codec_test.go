package codec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/logbook/logbook/codec"
)

var (
	podKind = corev1.SchemeGroupVersion.WithKind("Pod")
	formats = []codec.Format{codec.Protobuf, codec.JSON, codec.CBOR}
)

func newPod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web", ResourceVersion: "7", Labels: map[string]string{"a": "1", "b": "2", "c": "3"}},
		Spec:       corev1.PodSpec{NodeName: "n1", Overhead: corev1.ResourceList{"cpu": resource.MustParse("250m")}},
	}
}

func newCodec[T codec.Object](t testing.TB, kind schema.GroupVersionKind, format codec.Format) *codec.Codec[T] {
	t.Helper()
	c, err := codec.New[T](kind, format)
	require.NoError(t, err)
	return c
}

func encode[T codec.Object](t testing.TB, c *codec.Codec[T], obj T) []byte {
	t.Helper()
	data, err := c.Encode(obj)
	require.NoError(t, err)
	return data
}

func TestEveryFormatIsReadWhicheverIsWritten(t *testing.T) {
	want := newPod()
	want.APIVersion, want.Kind, want.ResourceVersion = "v1", "Pod", ""
	for _, written := range formats {
		for _, configured := range formats {
			data := encode(t, newCodec[*corev1.Pod](t, podKind, written), newPod())
			got, err := newCodec[*corev1.Pod](t, podKind, configured).Decode(data)
			require.NoError(t, err)
			assert.Equal(t, want, got, "%v read by a %v codec", written, configured)
		}
	}
}

func TestBytesAreRepeatableAndLackTheVersion(t *testing.T) {
	for _, format := range formats {
		c := newCodec[*corev1.Pod](t, podKind, format)
		pod := newPod()
		first := encode(t, c, pod)
		assert.Equal(t, newPod(), pod, "the argument is untouched")

		pod.ResourceVersion = "8"
		for range 20 {
			assert.Equal(t, first, encode(t, c, pod), format)
		}
	}
}

func TestBytesAreThoseOfTheAPIServer(t *testing.T) {
	scheme := runtime.NewScheme()
	require.NoError(t, corev1.AddToScheme(scheme))
	factory := serializer.NewCodecFactory(scheme)
	for format, mediaType := range map[codec.Format]string{codec.Auto: runtime.ContentTypeProtobuf, codec.JSON: runtime.ContentTypeJSON} {
		info, ok := runtime.SerializerInfoForMediaType(factory.SupportedMediaTypes(), mediaType)
		require.True(t, ok)
		pod := newPod()
		pod.ResourceVersion = ""
		want, err := runtime.Encode(factory.EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion), pod)
		require.NoError(t, err)
		assert.Equal(t, want, encode(t, newCodec[*corev1.Pod](t, podKind, format), newPod()))
	}
}

func TestUnstructured(t *testing.T) {
	for _, format := range []codec.Format{codec.Auto, codec.JSON, codec.CBOR} {
		// An int and a []string are what people write, and what DeepCopy panics on.
		obj := &unstructured.Unstructured{Object: map[string]any{
			"metadata": map[string]any{"name": "web", "resourceVersion": "7"},
			"spec":     map[string]any{"priority": 3, "args": []string{"-v"}},
		}}
		c := newCodec[*unstructured.Unstructured](t, podKind, format)
		got, err := c.Decode(encode(t, c, obj))
		require.NoError(t, err)
		assert.Equal(t, map[string]any{
			"apiVersion": "v1", "kind": "Pod",
			"metadata": map[string]any{"name": "web"},
			"spec":     map[string]any{"priority": int64(3), "args": []any{"-v"}},
		}, got.Object, format)
		assert.Equal(t, "7", obj.GetResourceVersion())
		assert.Empty(t, obj.GetKind())
	}
}

// annotatedPod inherits a protobuf marshaler that knows nothing of Note.
type annotatedPod struct {
	corev1.Pod `json:",inline"`

	Note string `json:"note"`
}

func TestAnInheritedMarshalerIsNotUsed(t *testing.T) {
	_, err := codec.New[*annotatedPod](podKind, codec.Protobuf)
	require.ErrorContains(t, err, "cannot be written as protobuf")

	c := newCodec[*annotatedPod](t, podKind, codec.Auto)
	got, err := c.Decode(encode(t, c, &annotatedPod{Pod: *newPod(), Note: "kept"}))
	require.NoError(t, err)
	assert.Equal(t, "kept", got.Note)
}

type pointerPod struct {
	*corev1.Pod
}

func TestBadInput(t *testing.T) {
	_, err := codec.New[codec.Object](podKind, codec.Auto)
	require.ErrorContains(t, err, "not a pointer to a struct")
	_, err = codec.New[*pointerPod](podKind, codec.Auto)
	require.ErrorContains(t, err, "embed it by value")
	_, err = codec.New[*corev1.Pod](schema.GroupVersionKind{}, codec.Auto)
	require.ErrorContains(t, err, "needs a version and a kind")
	_, err = codec.New[*corev1.Pod](podKind, 9)
	require.ErrorContains(t, err, "format 9")

	pods := newCodec[*corev1.Pod](t, podKind, codec.Auto)
	_, err = pods.Encode(nil)
	require.ErrorContains(t, err, "nil")
	_, err = pods.Encode(&corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v2"}})
	require.ErrorContains(t, err, `apiVersion "v2"`)
	_, err = newCodec[*unstructured.Unstructured](t, podKind, codec.Auto).Decode(encode(t, pods, newPod()))
	require.ErrorContains(t, err, "the data is protobuf")

	for _, format := range formats {
		nodes := newCodec[*corev1.Node](t, corev1.SchemeGroupVersion.WithKind("Node"), format)
		_, err = pods.Decode(encode(t, nodes, &corev1.Node{}))
		assert.ErrorContains(t, err, `kind "Node"`, format)
	}
}

func FuzzDecodeGivesAPodOrAnError(f *testing.F) {
	f.Add([]byte{})
	f.Add([]byte("null"))
	for _, format := range formats {
		data := encode(f, newCodec[*corev1.Pod](f, podKind, format), newPod())
		f.Add(data)
		f.Add(data[:len(data)/2])
	}
	pods := newCodec[*corev1.Pod](f, podKind, codec.Auto)
	f.Fuzz(func(t *testing.T, data []byte) {
		if pod, err := pods.Decode(data); err == nil {
			assert.Equal(t, podKind, pod.GroupVersionKind())
		} else {
			assert.Nil(t, pod)
		}
	})
}
