package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	clientfake "k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimefake "sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/logbook/logbook/store/fake"
)

// configMaps is the part of a client that the benchmarks of the fakes use.
type configMaps interface {
	Create(context.Context, *corev1.ConfigMap, metav1.CreateOptions) (*corev1.ConfigMap, error)
	Update(context.Context, *corev1.ConfigMap, metav1.UpdateOptions) (*corev1.ConfigMap, error)
	Get(context.Context, string, metav1.GetOptions) (*corev1.ConfigMap, error)
	List(context.Context, metav1.ListOptions) (*corev1.ConfigMapList, error)
}

var fakes = []struct {
	name          string
	managesFields bool
	start         func(testing.TB) (_ configMaps, stop func() error)
}{
	{"logbook", true, func(t testing.TB) (configMaps, func() error) {
		cluster, err := fake.Start()
		require.NoError(t, err)
		return kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().ConfigMaps("default"), cluster.Close
	}},
	{"logbook-through-controller-runtime", true, func(t testing.TB) (configMaps, func() error) {
		cluster, err := fake.Start()
		require.NoError(t, err)
		c, err := client.New(cluster.Config(), client.Options{})
		require.NoError(t, err)
		return runtimeClient{c}, cluster.Close
	}},
	{"NewClientset", true, func(testing.TB) (configMaps, func() error) {
		return clientfake.NewClientset().CoreV1().ConfigMaps("default"), nothingToStop
	}},
	{"controller-runtime", true, func(testing.TB) (configMaps, func() error) {
		return runtimeClient{runtimefake.NewClientBuilder().WithReturnManagedFields().Build()}, nothingToStop
	}},
	{"NewSimpleClientset", false, func(testing.TB) (configMaps, func() error) {
		return clientfake.NewSimpleClientset().CoreV1().ConfigMaps("default"), nothingToStop
	}},
}

func nothingToStop() error { return nil }

func configMap(i int) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("settings-", i), Labels: map[string]string{"app": "web", "tier": "front"}},
		Data:       map[string]string{"mode": "fast", "config.yaml": strings.Repeat("key: value\n", 20)},
	}
}

// forEachFake gives measure a warm fake that holds one object.
func forEachFake(b *testing.B, measure func(b *testing.B, c configMaps, first *corev1.ConfigMap)) {
	for _, f := range fakes {
		b.Run(f.name, func(b *testing.B) {
			c, stop := f.start(b)
			defer func() { require.NoError(b, stop()) }()
			first, err := c.Create(b.Context(), configMap(0), metav1.CreateOptions{})
			require.NoError(b, err)
			require.Equal(b, f.managesFields, len(first.ManagedFields) > 0)
			measure(b, c, first)
		})
	}
}

func BenchmarkFakeStartAndCreate(b *testing.B) {
	for _, f := range fakes {
		b.Run(f.name, func(b *testing.B) {
			once := func() {
				c, stop := f.start(b)
				_, err := c.Create(b.Context(), configMap(0), metav1.CreateOptions{})
				require.NoError(b, errors.Join(err, stop()))
			}
			once()
			for b.Loop() {
				once()
			}
		})
	}
}

func BenchmarkFakeCreate(b *testing.B) {
	forEachFake(b, func(b *testing.B, c configMaps, _ *corev1.ConfigMap) {
		for i := 1; b.Loop(); i++ {
			_, err := c.Create(b.Context(), configMap(i), metav1.CreateOptions{})
			require.NoError(b, err)
		}
	})
}

func BenchmarkFakeUpdate(b *testing.B) {
	forEachFake(b, func(b *testing.B, c configMaps, obj *corev1.ConfigMap) {
		var err error
		for i := 0; b.Loop(); i++ {
			obj.Data["mode"] = strconv.Itoa(i)
			obj, err = c.Update(b.Context(), obj, metav1.UpdateOptions{})
			require.NoError(b, err)
		}
	})
}

func BenchmarkFakeGet(b *testing.B) {
	forEachFake(b, func(b *testing.B, c configMaps, first *corev1.ConfigMap) {
		for b.Loop() {
			_, err := c.Get(b.Context(), first.Name, metav1.GetOptions{})
			require.NoError(b, err)
		}
	})
}

func BenchmarkFakeList1000(b *testing.B) {
	forEachFake(b, func(b *testing.B, c configMaps, _ *corev1.ConfigMap) {
		for i := 1; i < 1000; i++ {
			_, err := c.Create(b.Context(), configMap(i), metav1.CreateOptions{})
			require.NoError(b, err)
		}
		for b.Loop() {
			list, err := c.List(b.Context(), metav1.ListOptions{})
			require.NoError(b, err)
			require.Len(b, list.Items, 1000)
		}
	})
}

// runtimeClient gives a controller-runtime client the shape of a typed one.
type runtimeClient struct {
	client client.Client
}

func (c runtimeClient) Create(ctx context.Context, obj *corev1.ConfigMap, _ metav1.CreateOptions) (*corev1.ConfigMap, error) {
	return obj, c.client.Create(ctx, obj)
}

func (c runtimeClient) Update(ctx context.Context, obj *corev1.ConfigMap, _ metav1.UpdateOptions) (*corev1.ConfigMap, error) {
	return obj, c.client.Update(ctx, obj)
}

func (c runtimeClient) Get(ctx context.Context, name string, _ metav1.GetOptions) (*corev1.ConfigMap, error) {
	obj := &corev1.ConfigMap{}
	return obj, c.client.Get(ctx, client.ObjectKey{Namespace: "default", Name: name}, obj)
}

func (c runtimeClient) List(ctx context.Context, _ metav1.ListOptions) (*corev1.ConfigMapList, error) {
	list := &corev1.ConfigMapList{}
	return list, c.client.List(ctx, list, client.InNamespace("default"))
}
