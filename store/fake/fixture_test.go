package fake_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/internal/testing/storetest"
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

	widgetResource = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}
	withWidgets    = fake.WithFiles("testdata/widgets.yaml")
)

// fixture is a cluster and its clients. Its helpers work in namespace "default".
type fixture struct {
	*fake.Cluster
	t          *testing.T
	ctx        context.Context
	client     *kubernetes.Clientset
	dynamic    *dynamic.DynamicClient
	pods       typedcorev1.PodInterface
	configMaps typedcorev1.ConfigMapInterface
	widgets    dynamic.ResourceInterface
}

func start(t *testing.T, options ...fake.Option) *fixture {
	t.Helper()
	cluster := fake.New(t, options...)
	t.Cleanup(func() {
		if err := storetest.CheckIntegrity(context.Background(), cluster.DB()); !errors.Is(err, store.ErrClosed) {
			require.NoError(t, err, "the integrity of the database")
		}
	})
	client, untyped := kubernetes.NewForConfigOrDie(cluster.Config()), dynamic.NewForConfigOrDie(cluster.Config())
	return &fixture{
		cluster, t, t.Context(), client, untyped,
		client.CoreV1().Pods("default"), client.CoreV1().ConfigMaps("default"), untyped.Resource(widgetResource).Namespace("default"),
	}
}

// inBubble lets a test wait until nothing more will happen.
func inBubble(t *testing.T, test func(*testing.T, *fixture), options ...fake.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, start(t, options...)) })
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

func codeOf(err error) int {
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		return int(status.Status().Code)
	}
	return 0
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name}
}

func parse(text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	must(0, kubejson.Unmarshal(must(yaml.YAMLToJSON([]byte(text))), &obj.Object))
	return obj
}

func widget(name, spec string) *unstructured.Unstructured {
	return parse(fmt.Sprintf("{apiVersion: example.com/v1, kind: Widget, metadata: {name: %s}, spec: %s}", name, spec))
}

// put creates a ConfigMap that the others own.
func (f *fixture) put(name string, owners ...*corev1.ConfigMap) *corev1.ConfigMap {
	obj := &corev1.ConfigMap{ObjectMeta: named(name)}
	for _, owner := range owners {
		obj.OwnerReferences = append(obj.OwnerReferences, referenceTo(owner))
	}
	return must(f.configMaps.Create(f.ctx, obj, create))
}

func referenceTo(owner *corev1.ConfigMap) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID, BlockOwnerDeletion: new(true)}
}

func (f *fixture) patch(name, merge string) *corev1.ConfigMap {
	return must(f.configMaps.Patch(f.ctx, name, types.MergePatchType, []byte(merge), metav1.PatchOptions{}))
}

// left returns the ConfigMaps that garbage collection leaves.
func (f *fixture) left() []string {
	require.NoError(f.t, f.WaitIdle(f.ctx))
	return namesIn(must(f.configMaps.List(f.ctx, all)))
}

func namesIn(list runtime.Object) (names []string) {
	for _, item := range must(meta.ExtractList(list)) {
		names = append(names, item.(metav1.Object).GetName())
	}
	return names
}

// delivered returns what a watch in a bubble has to give, such as "ADDED a".
func delivered(w watch.Interface) (events []string) {
	for {
		synctest.Wait()
		select {
		case event, open := <-w.ResultChan():
			if !open {
				return append(events, "closed")
			}
			if status, failed := event.Object.(*metav1.Status); failed {
				events = append(events, fmt.Sprint("ERROR ", status.Code))
			} else {
				events = append(events, string(event.Type)+" "+event.Object.(metav1.Object).GetName())
			}
		default:
			return events
		}
	}
}

// startInformers runs the informers that have been asked of a factory until the test ends.
func startInformers(t *testing.T, factory informers.SharedInformerFactory) {
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	factory.WaitForCacheSync(t.Context().Done())
}

// Gadget is a kind with no CRD.
type Gadget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct{ Size int } `json:"spec"`
	Status            struct{ Size int } `json:"status"`
}

func (g *Gadget) DeepCopyObject() runtime.Object {
	copied := *g
	copied.ObjectMeta = *g.DeepCopy()
	return &copied
}

var gadgetResource = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "gadgets"}

func gadgetScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(gadgetResource.GroupVersion(), &Gadget{})
	metav1.AddToGroupVersion(scheme, gadgetResource.GroupVersion())
	return scheme
}

func gadget(size int) *unstructured.Unstructured {
	return parse(fmt.Sprintf("{apiVersion: example.com/v1, kind: Gadget, metadata: {name: g}, spec: {size: %d}}", size))
}
