package controllertest

import (
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/kubetest"
)

func createDeployment(b *testing.B, config *rest.Config) {
	labels := map[string]string{"app": "web"}
	created, err := kubernetes.NewForConfigOrDie(config).AppsV1().Deployments("default").Create(b.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web"}}},
		}},
	}, metav1.CreateOptions{})
	assert.NoError(b, err)
	assert.NotNil(b, created.Spec.Replicas, "a default")
}

func startWithDeployment(b *testing.B) *fake.Cluster {
	cluster, err := kubetest.Start()
	require.NoError(b, err)
	createDeployment(b, cluster.Config())
	return cluster
}

// BenchmarkFirstDeployment is from nothing to a stored Deployment. Stopping is not timed.
func BenchmarkFirstDeployment(b *testing.B) {
	b.Run("kubetest", func(b *testing.B) {
		require.NoError(b, startWithDeployment(b).Close()) // to warm the process
		for b.Loop() {
			cluster := startWithDeployment(b)
			b.StopTimer()
			require.NoError(b, cluster.Close())
			b.StartTimer()
		}
	})
	b.Run("envtest", func(b *testing.B) {
		require.NotEmpty(b, os.Getenv("KUBEBUILDER_ASSETS"), "it must name a folder with etcd and kube-apiserver")
		for b.Loop() {
			environment := &envtest.Environment{}
			config, err := environment.Start()
			require.NoError(b, err)
			createDeployment(b, config)
			b.StopTimer()
			require.NoError(b, environment.Stop())
			b.StartTimer()
		}
	})
}

func BenchmarkHundredClustersAtOnce(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	require.NoError(b, startWithDeployment(b).Close())
	before := heap()
	for b.Loop() {
		var clusters [100]*fake.Cluster
		var starting sync.WaitGroup
		for i := range clusters {
			starting.Go(func() { clusters[i] = startWithDeployment(b) })
		}
		starting.Wait()
		b.StopTimer()
		b.ReportMetric((heap()-before)/float64(len(clusters)), "heap-B/cluster")
		for _, cluster := range clusters {
			require.NoError(b, cluster.Close())
		}
		b.StartTimer()
	}
}
