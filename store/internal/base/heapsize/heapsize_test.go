package heapsize_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apiruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/base/heapsize"
)

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestTheSizeIsCloseToWhatTheHeapShows(t *testing.T) {
	pod := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: "web-7d9f8b6c5d-x2x4z", Labels: map[string]string{"app": "web"}, CreationTimestamp: metav1.Unix(1e9, 0)},
	}
	for i := range 3 {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{
			Name: fmt.Sprint("container-", i), Image: "registry.example.com/shop/web:v1.42.0", Ports: []corev1.ContainerPort{{ContainerPort: 80}},
			Env:       slices.Repeat([]corev1.EnvVar{{Name: "INVENTORY_URL", Value: "https://inventory.example.com"}}, 8),
			Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("250m")}},
		})
	}
	configMap := func(keys, valueBytes int) *corev1.ConfigMap {
		c := &corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, Data: map[string]string{}}
		for i := range keys {
			c.Data[fmt.Sprint("key-", i)] = strings.Repeat("x", valueBytes)
		}
		return c
	}
	for name, test := range map[string]struct{ source, empty apiruntime.Object }{
		"a Pod":                  {pod, &corev1.Pod{}},
		"a Pod, unstructured":    {pod, &unstructured.Unstructured{}},
		"one long value":         {configMap(1, 20_000), &corev1.ConfigMap{}},
		"the same, unstructured": {configMap(1, 20_000), &unstructured.Unstructured{}},
		"many keys":              {configMap(300, 3), &corev1.ConfigMap{}},
		"those, unstructured":    {configMap(300, 3), &unstructured.Unstructured{}},
	} {
		text, err := json.Marshal(test.source)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, test.empty.DeepCopyObject())) // which fills the decoder's caches
		heapsize.Of(test.empty)

		decoded, measured, before := make([]any, 200), int64(0), heap()
		for i := range decoded {
			decoded[i] = test.empty.DeepCopyObject()
			require.NoError(t, json.Unmarshal(text, decoded[i]))
			measured += heapsize.Of(decoded[i])
		}
		assert.InEpsilon(t, heap()-before, measured, 0.2, name)
		runtime.KeepAlive(decoded)
	}
}

func TestACycleEndsTheMeasuring(t *testing.T) {
	type node struct{ Left, Right *node }
	typed := &node{}
	typed.Left, typed.Right = typed, typed
	untyped := map[string]any{}
	untyped["a"], untyped["b"] = untyped, untyped
	assert.Positive(t, heapsize.Of(typed))
	assert.Positive(t, heapsize.Of(untyped))
}
