package main

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/apis/example"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/storage"
	storagetesting "k8s.io/apiserver/pkg/storage/testing"
	"k8s.io/utils/clock"

	"github.com/logbook/logbook/bench"
	"github.com/logbook/logbook/codec"
)

// examplePods are what upstream's benchmarks store.
func examplePods() bench.Kind {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(example.AddToScheme(scheme), examplev1.AddToScheme(scheme)))
	binary := protobuf.NewSerializer(scheme, scheme)
	return bench.Kind{
		Name: "pods", List: &example.PodList{},
		Codec:   serializer.NewCodecFactory(scheme).CodecForVersions(binary, binary, examplev1.SchemeGroupVersion, runtime.InternalGroupVersioner),
		Field:   "spec.nodeName",
		FieldOf: func(obj codec.Object) string { return obj.(*example.Pod).Spec.NodeName },
	}
}

// forEachBackend gives run 5,000 Pods, in 10 namespaces and on 50 nodes.
func forEachBackend(b *testing.B, run func(*testing.B, storage.Interface, storagetesting.BenchmarkData)) {
	data := storagetesting.PrepareBenchmarkData(10, 500, 50)
	for _, backend := range []bench.Backend{bench.Logbook(), sharingBackend(), etcdBackend, cacherBackend} {
		b.Run("backend="+backend.Name, func(b *testing.B) {
			s := open(b, backend, examplePods())
			require.NoError(b, storagetesting.PrecreateBenchmarkPods(b.Context(), s, data))
			run(b, s, data)
		})
	}
}

func BenchmarkUpstreamWriteThroughput(b *testing.B) {
	forEachBackend(b, func(b *testing.B, s storage.Interface, data storagetesting.BenchmarkData) {
		// With no tracker to stamp them, its patches after the first of each Pod would change nothing.
		storagetesting.RunBenchmarkWriteThroughput(b.Context(), b, s, data, true, storagetesting.NewWatchLatencyTracker(clock.RealClock{}))
	})
}

func BenchmarkUpstreamList(b *testing.B) {
	forEachBackend(b, func(b *testing.B, s storage.Interface, data storagetesting.BenchmarkData) {
		storagetesting.RunBenchmarkStoreList(b.Context(), b, s, data, true)
	})
}

func BenchmarkUpstreamStats(b *testing.B) {
	forEachBackend(b, func(b *testing.B, s storage.Interface, _ storagetesting.BenchmarkData) {
		b.Run("Stats", func(b *testing.B) { storagetesting.RunBenchmarkStoreStats(b.Context(), b, s) })
	})
}
