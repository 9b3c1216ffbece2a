package apistorage

import (
	"bytes"
	"fmt"
	"io"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/codec"
)

// collectionCodec is a collection's codec as a runtime.Codec.
type collectionCodec[T codec.Object] struct {
	collectionRules[T]
}

func (c collectionCodec[T]) Identifier() runtime.Identifier {
	return runtime.Identifier("logbook:" + reflect.TypeFor[T]().String())
}

func (c collectionCodec[T]) Encode(untyped runtime.Object, w io.Writer) error {
	obj, ok := untyped.(T)
	if !ok {
		return fmt.Errorf("a %T is not a %v", untyped, reflect.TypeFor[T]())
	}
	data, err := c.Codec.Encode(obj)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

func (c collectionCodec[T]) Decode(data []byte, _ *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	obj, err := c.Codec.Decode(data)
	if err != nil {
		return nil, nil, err
	}
	kind := obj.GetObjectKind().GroupVersionKind()
	if _, isUnstructured := runtime.Object(obj).(runtime.Unstructured); !isUnstructured {
		obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{}) // as a server keeps its objects
	}
	if into == nil {
		return obj, &kind, nil
	}
	return into, &kind, overwrite(into, obj)
}

// dryRunCodec keeps the resourceVersion, which a collection's codec leaves out.
// A registry copies the result of a dry run through it.
type dryRunCodec struct {
	runtime.Codec
}

func (c dryRunCodec) Encode(obj runtime.Object, w io.Writer) error {
	if _, err := fmt.Fprintln(w, obj.(metav1.Object).GetResourceVersion()); err != nil {
		return err
	}
	return c.Codec.Encode(obj, w)
}

func (c dryRunCodec) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	version, data, _ := bytes.Cut(data, []byte("\n"))
	obj, kind, err := c.Codec.Decode(data, defaults, into)
	if err == nil {
		obj.(metav1.Object).SetResourceVersion(string(version))
	}
	return obj, kind, err
}
