package codec

import (
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
)

// Format is a way to write an object as bytes.
type Format int

const (
	// Auto is Protobuf for a type with generated protobuf code, and otherwise JSON.
	Auto Format = iota
	// Protobuf is the smallest and fastest. The built-in types support it.
	Protobuf
	// JSON suits every type.
	JSON
	// CBOR suits unstructured objects, and types without JSON marshalers of their own.
	CBOR
)

// String returns the name of f.
func (f Format) String() string {
	switch f {
	case Auto:
		return "auto"
	case Protobuf:
		return "protobuf"
	case JSON:
		return "JSON"
	case CBOR:
		return "CBOR"
	}
	return fmt.Sprintf("format %d", int(f))
}

// These only recognize a format, which needs no scheme and never fails.
var protobufRecognizer, cborRecognizer = protobuf.NewSerializer(nil, nil), cbor.NewSerializer(nil, nil)

func formatOf(data []byte) Format {
	if isProtobuf, _, _ := protobufRecognizer.RecognizesData(data); isProtobuf {
		return Protobuf
	}
	if isCBOR, _, _ := cborRecognizer.RecognizesData(data); isCBOR {
		return CBOR
	}
	return JSON
}

func serializersFor(goType reflect.Type, kind oneKind) map[Format]runtime.Serializer {
	serializers := map[Format]runtime.Serializer{
		JSON: json.NewSerializerWithOptions(json.DefaultMetaFactory, kind, kind, json.SerializerOptions{}),
		CBOR: cbor.NewSerializer(kind, kind),
	}
	if hasOwnProtobuf(goType) {
		serializers[Protobuf] = protobuf.NewSerializer(kind, kind)
	}
	return serializers
}

// hasOwnProtobuf tells generated marshalers from ones that a struct inherits
// from an embedded field, which would silently drop all its other fields.
// TypeMeta and ObjectMeta both have them, so a struct that embeds the two
// directly inherits from neither.
func hasOwnProtobuf(goType reflect.Type) bool {
	embeds := func(want reflect.Type) bool {
		field, ok := goType.FieldByName(want.Name())
		return ok && field.Anonymous && field.Type == want && len(field.Index) == 1
	}
	return embeds(reflect.TypeFor[metav1.TypeMeta]()) &&
		embeds(reflect.TypeFor[metav1.ObjectMeta]()) &&
		reflect.PointerTo(goType).Implements(reflect.TypeFor[runtime.ProtobufMarshaller]())
}

// oneKind stands in for a scheme that knows a single type.
type oneKind struct {
	kind schema.GroupVersionKind
	zero func() runtime.Object
}

func (k oneKind) New(schema.GroupVersionKind) (runtime.Object, error) {
	return k.zero(), nil
}

func (k oneKind) ObjectKinds(runtime.Object) ([]schema.GroupVersionKind, bool, error) {
	return []schema.GroupVersionKind{k.kind}, false, nil
}

func (k oneKind) Recognizes(kind schema.GroupVersionKind) bool {
	return kind == k.kind
}
