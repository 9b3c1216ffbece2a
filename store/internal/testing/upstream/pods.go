package upstream

import (
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/apitesting"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/apis/example"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage"
	"github.com/logbook/logbook/store/internal/kube/decorator"
)

// The example Pods that upstream's tests store.
var (
	Scheme   = newScheme()
	Codecs   = serializer.NewCodecFactory(Scheme)
	PodCodec = apitesting.TestCodec(Codecs, examplev1.SchemeGroupVersion)
	Pods     = schema.GroupResource{Group: example.GroupName, Resource: "pods"}
)

func newScheme() *runtime.Scheme {
	s := runtime.NewScheme()
	metav1.AddToGroupVersion(s, schema.GroupVersion{Version: "v1"})
	utilruntime.Must(example.AddToScheme(s))
	utilruntime.Must(examplev1.AddToScheme(s))
	return s
}

func newPod() runtime.Object     { return &example.Pod{} }
func newPodList() runtime.Object { return &example.PodList{} }

// PodArguments are those for a storage of Pods at "/pods/", indexed by node.
func PodArguments(config *storagebackend.ConfigForResource) decorator.Arguments {
	nodeOf := func(obj any) ([]string, error) { return []string{obj.(*example.Pod).Spec.NodeName}, nil }
	return decorator.Arguments{
		Config: config, ResourcePrefix: "/pods", ParseKey: parsePodKey, NewObject: newPod, NewList: newPodList,
		Attributes: storage.DefaultNamespaceScopedAttr, Indexers: &cache.Indexers{storage.FieldIndex("spec.nodeName"): nodeOf},
	}
}

func parsePodKey(key string) (name, namespace string, _ error) {
	namespace, name = path.Split(strings.TrimPrefix(key, "/pods/"))
	return name, strings.TrimSuffix(namespace, "/"), nil
}

// NewStorage returns a storage made with [PodArguments], and its destroy function.
func NewStorage(t testing.TB, db *store.DB, codec runtime.Codec, transformer value.Transformer, options ...apistorage.Option) (storage.Interface, func()) {
	t.Helper()
	config := storagebackend.Config{Codec: codec, Transformer: transformer}
	s, destroy, err := decorator.Call(apistorage.Decorator(db, options...), PodArguments(config.ForResource(Pods)))
	require.NoError(t, err)
	return s, destroy
}
