package bench

import (
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	clientscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/logbook/logbook/bench/internal/sample"
	"github.com/logbook/logbook/codec"
)

// Kind is a namespaced type of object to store.
type Kind struct {
	// Name is the lower-case plural.
	Name  string
	Codec runtime.Codec
	// New returns a typical object whose indexed field has the value.
	New func(namespace, name, value string) codec.Object
	// List is an empty list of them.
	List runtime.Object
	// Field is the indexed one, which FieldOf reads.
	Field   string
	FieldOf func(codec.Object) string
}

// Events returns generated core/v1 Events of 600 bytes.
func Events() Kind {
	return Kind{
		Name: "events", Codec: coreCodec(), List: &corev1.EventList{},
		New:     func(namespace, name, pod string) codec.Object { return sample.EventAbout(namespace, name, pod) },
		Field:   "involvedObject.name",
		FieldOf: func(obj codec.Object) string { return obj.(*corev1.Event).InvolvedObject.Name },
	}
}

// Pods returns generated Pods of 10 KB.
func Pods() Kind {
	return Kind{
		Name: "pods", Codec: coreCodec(), List: &corev1.PodList{},
		New:     func(namespace, name, node string) codec.Object { return sample.PodOn(namespace, name, node) },
		Field:   "spec.nodeName",
		FieldOf: func(obj codec.Object) string { return obj.(*corev1.Pod).Spec.NodeName },
	}
}

// coreCodec writes protobuf, as kube-apiserver does.
func coreCodec() runtime.Codec {
	binary := protobuf.NewSerializer(clientscheme.Scheme, clientscheme.Scheme)
	encoder := clientscheme.Codecs.EncoderForVersion(binary, corev1.SchemeGroupVersion)
	return struct {
		runtime.EncoderWithAllocator // which a watch handler makes use of
		runtime.Decoder
	}{encoder.(runtime.EncoderWithAllocator), runtime.WithoutVersionDecoder{Decoder: binary}}
}

func (k Kind) check() error {
	if k.Name == "" || k.Codec == nil || k.New == nil || k.List == nil || k.Field == "" || k.FieldOf == nil {
		return fmt.Errorf("the kind %q needs each of its fields set", k.Name)
	}
	_, err := meta.GetItemsPtr(k.List)
	return err
}

// object returns the one numbered i.
func (k Kind) object(i int) codec.Object {
	return k.New(sample.Namespace(i), sample.Name(i), sample.Subject(i))
}

func (k Kind) empty() codec.Object {
	items, _ := meta.GetItemsPtr(k.List) // Kind.check has verified this
	return reflect.New(reflect.TypeOf(items).Elem().Elem()).Interface().(codec.Object)
}

// prefix is that of the keys in a namespace, or of all.
func (k Kind) prefix(namespace string) string {
	if namespace == "" {
		return "/" + k.Name + "/"
	}
	return "/" + k.Name + "/" + namespace + "/"
}

func (k Kind) key(obj metav1.Object) string {
	return k.prefix(obj.GetNamespace()) + obj.GetName()
}

func (k Kind) keyOf(i int) string {
	return k.prefix(sample.Namespace(i)) + sample.Name(i)
}

func (k Kind) attributes(untyped runtime.Object) (labels.Set, fields.Set, error) {
	obj := untyped.(codec.Object)
	return obj.GetLabels(), fields.Set{"metadata.namespace": obj.GetNamespace(), "metadata.name": obj.GetName(), k.Field: k.FieldOf(obj)}, nil
}
