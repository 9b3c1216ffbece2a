package upstream

import (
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

// NewStorage returns a storage of Pods at "/pods/", indexed by node, and its destroy function.
func NewStorage(t testing.TB, db *store.DB, codec runtime.Codec, transformer value.Transformer, options ...apistorage.Option) (storage.Interface, func()) {
	t.Helper()
	config := storagebackend.Config{Codec: codec, Transformer: transformer}
	indexers := cache.Indexers{storage.FieldIndex("spec.nodeName"): func(obj any) ([]string, error) { return []string{obj.(*example.Pod).Spec.NodeName}, nil }}
	s, destroy, err := apistorage.Decorator(db, options...)(config.ForResource(Pods), "/pods", nil, newPod, newPodList, storage.DefaultNamespaceScopedAttr, nil, &indexers)
	require.NoError(t, err)
	return s, destroy
}
