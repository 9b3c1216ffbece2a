package decodecache

import (
	"bytes"
	"encoding/json"
	"fmt"
	goruntime "runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store/internal/base/record"
)

// The budget is only as good as this estimate, which must cover an entry, its object and its record.
func TestTheEstimateCoversWhatAnEntryKeeps(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "web-7d9f8b6c5d-x2x4z", Labels: map[string]string{"app": "web"}}}
	for i := range 3 {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{
			Name: fmt.Sprint("container-", i), Image: "registry.example.com/shop/web:v1.42.0", Ports: []corev1.ContainerPort{{ContainerPort: 80}},
			Env: slices.Repeat([]corev1.EnvVar{{Name: "INVENTORY_URL", Value: "https://inventory.example.com"}}, 8),
		})
	}
	typed, err := codec.New[*corev1.Pod](corev1.SchemeGroupVersion.WithKind("Pod"), codec.Protobuf)
	require.NoError(t, err)
	binary, err := typed.Encode(pod)
	require.NoError(t, err)
	pod.APIVersion, pod.Kind = "v1", "Pod"
	text, err := json.Marshal(pod)
	require.NoError(t, err)

	checkEstimate(t, binary, func() (runtime.Object, error) { return typed.Decode(binary) })
	checkEstimate(t, text, func() (runtime.Object, error) { return runtime.Decode(unstructured.UnstructuredJSONScheme, text) })
}

func checkEstimate(t *testing.T, encoded []byte, decode func() (runtime.Object, error)) {
	heap := func() int64 {
		var stats goruntime.MemStats
		goruntime.GC()
		goruntime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	c, owner, before := New(1<<40, func(string, int64) bool { return true }), &Owner{}, heap()
	for rev := range int64(2000) {
		obj, err := decode()
		require.NoError(t, err)
		c.Put(&record.Record{Rev: rev, Value: bytes.Clone(encoded)}, Key{Owner: owner, ShownRev: rev}, obj)
	}
	weighed := heap() - before
	assert.InDelta(t, 1.5, float64(c.Bytes())/float64(weighed), 0.6, "estimated %d and weighed %d", c.Bytes(), weighed)
}
