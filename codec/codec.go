// Package codec turns Kubernetes objects into the bytes that an apiserver
// would keep in etcd, and back. It needs no scheme: a [Codec] serves one kind
// and one Go type, which may be a built-in type, your own, or unstructured.
//
// The resourceVersion is not in the bytes, so an unchanged object encodes to
// the same bytes each time. A Codec writes one [Format] and reads them all.
package codec

import (
	"errors"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is a pointer to a Kubernetes object, such as *corev1.Pod or
// *unstructured.Unstructured.
type Object interface {
	runtime.Object
	metav1.Object
}

// Codec encodes and decodes the objects of one kind. It is safe for
// concurrent use.
type Codec[T Object] struct {
	kind        schema.GroupVersionKind
	goType      reflect.Type // the struct that T points to
	format      Format
	serializers map[Format]runtime.Serializer
}

// New returns the codec for objects of the given kind, which writes format.
func New[T Object](kind schema.GroupVersionKind, format Format) (*Codec[T], error) {
	pointer := reflect.TypeFor[T]()
	if err := checkType(pointer); err != nil {
		return nil, err
	}
	if kind.Version == "" || kind.Kind == "" {
		return nil, fmt.Errorf("the codec for %v needs a version and a kind, and was given %q", pointer, kind)
	}
	c := &Codec[T]{kind: kind, goType: pointer.Elem(), format: format}
	c.serializers = serializersFor(c.goType, oneKind{kind, func() runtime.Object { return c.zero() }})
	if format == Auto {
		c.format = JSON
		if c.serializers[Protobuf] != nil {
			c.format = Protobuf
		}
	}
	if c.serializers[c.format] == nil {
		return nil, fmt.Errorf("%v cannot be written as %v: choose JSON or CBOR", pointer, format)
	}
	return c, nil
}

func checkType(pointer reflect.Type) error {
	if pointer.Kind() != reflect.Pointer || pointer.Elem().Kind() != reflect.Struct {
		return fmt.Errorf("%v is not a pointer to a struct, as *corev1.Pod is", pointer)
	}
	for field := range pointer.Elem().Fields() {
		if field.Anonymous && field.Type.Kind() == reflect.Pointer {
			return fmt.Errorf("%v embeds the pointer %v, which is nil in an empty object: embed it by value", pointer, field.Type)
		}
	}
	return nil
}

// Empty returns a new object that has only its apiVersion and kind.
func (c *Codec[T]) Empty() T {
	obj := c.zero()
	obj.GetObjectKind().SetGroupVersionKind(c.kind)
	return obj
}

func (c *Codec[T]) zero() T {
	return reflect.New(c.goType).Interface().(T)
}

// Encode returns the bytes of obj, without its resourceVersion and selfLink.
// It fills in a missing apiVersion and kind, and refuses wrong ones. It does
// not alter obj.
func (c *Codec[T]) Encode(obj T) ([]byte, error) {
	if reflect.ValueOf(obj).IsNil() {
		return nil, errors.New("the object is nil")
	}
	if err := c.checkKind(obj.GetObjectKind().GroupVersionKind()); err != nil {
		return nil, err
	}
	stored := WithOwnMeta(obj)
	stored.GetObjectKind().SetGroupVersionKind(c.kind)
	stored.SetResourceVersion("")
	stored.SetSelfLink("")

	var out appender
	if err := c.serializers[c.format].Encode(stored, &out); err != nil {
		return nil, fmt.Errorf("encode %s as %v: %w", c.kind.Kind, c.format, err)
	}
	return out, nil
}

// Decode returns the object in data, with its apiVersion and kind set. It
// refuses an object of another kind or version, as it cannot convert one.
func (c *Codec[T]) Decode(data []byte) (T, error) {
	var none T
	format := formatOf(data)
	serializer := c.serializers[format]
	if serializer == nil {
		return none, fmt.Errorf("the data is %v, which %v cannot read", format, c.goType)
	}
	obj := c.zero()
	_, found, err := serializer.Decode(data, nil, obj)
	if found != nil {
		// A wrong kind explains more than whatever it made the decoder say.
		if err := c.checkKind(*found); err != nil {
			return none, err
		}
	}
	if err != nil {
		return none, fmt.Errorf("decode %s from %v: %w", c.kind.Kind, format, err)
	}
	obj.GetObjectKind().SetGroupVersionKind(c.kind)
	return obj, nil
}

func (c *Codec[T]) checkKind(found schema.GroupVersionKind) error {
	kindMatches := found.Kind == "" || found.Kind == c.kind.Kind
	versionMatches := found.GroupVersion().Empty() || found.GroupVersion() == c.kind.GroupVersion()
	if kindMatches && versionMatches {
		return nil
	}
	return fmt.Errorf("the object has apiVersion %q and kind %q, not %q and %q",
		found.GroupVersion(), found.Kind, c.kind.GroupVersion(), c.kind.Kind)
}

// appender is a writer that, unlike bytes.Buffer, leaves little spare capacity
// after one write. That matters, as a store keeps these bytes in memory.
type appender []byte

func (a *appender) Write(p []byte) (int, error) {
	*a = append(*a, p...)
	return len(p), nil
}
