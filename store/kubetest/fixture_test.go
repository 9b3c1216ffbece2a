package kubetest_test

import (
	"context"
	"testing"

	"go.uber.org/goleak"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/yaml"

	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/kubetest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

var (
	create = metav1.CreateOptions{}
	update = metav1.UpdateOptions{}
	get    = metav1.GetOptions{}
	remove = metav1.DeleteOptions{}
	all    = metav1.ListOptions{}
)

// fixture is a cluster and an administrator's client.
type fixture struct {
	*fake.Cluster
	*kubernetes.Clientset
	ctx context.Context
}

func start(t testing.TB, options ...fake.Option) fixture {
	cluster := kubetest.New(t, options...)
	return fixture{cluster, kubernetes.NewForConfigOrDie(cluster.Config()), t.Context()}
}

// must is for calls that set a test up.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func failure[T any](_ T, err error) error {
	return err
}

// apply applies an object in YAML, in the namespace "default" if it needs one.
func (f fixture) apply(text string) (*unstructured.Unstructured, error) {
	obj := &unstructured.Unstructured{}
	must(0, obj.UnmarshalJSON(must(yaml.YAMLToJSON([]byte(text)))))
	kind := obj.GroupVersionKind()
	mapping := must(restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(f.Discovery())).RESTMapping(kind.GroupKind(), kind.Version))
	namespace := map[bool]string{true: "default"}[mapping.Scope.Name() == "namespace"]
	return dynamic.NewForConfigOrDie(f.Config()).Resource(mapping.Resource).Namespace(namespace).
		Apply(f.ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "test"})
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name}
}

func newPod(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web"}}}}
}

func newDeployment() *appsv1.Deployment {
	labels := map[string]string{"app": "web"}
	return &appsv1.Deployment{ObjectMeta: named("web"), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: newPod("").Spec},
	}}
}
