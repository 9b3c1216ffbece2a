package dynamic

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/runtime/serializer/recognizer"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/objects"
)

// errOpaque marks a value that is not known to be bad, and cannot be read here.
var errOpaque = errors.New("only the program that wrote it can read it")

// objectIn returns the object of a record, with its version.
func objectIn(r *record.Record) (*unstructured.Unstructured, error) {
	obj, err := decode(r.Value)
	if err != nil {
		return nil, &objects.UnreadableError{Key: r.Key, Rev: r.Rev, Err: err}
	}
	obj.SetResourceVersion(rv.FromRevision(r.Rev).String())
	return obj, nil
}

type serializers struct {
	protobuf, cbor recognizer.RecognizingDecoder
}

var binaryFormats = sync.OnceValue(func() serializers {
	return serializers{protobuf.NewSerializer(scheme(), scheme()), cbor.NewSerializer(scheme(), scheme())}
})

func recognizes(format recognizer.RecognizingDecoder, data []byte) bool {
	recognized, _, _ := format.RecognizesData(data)
	return recognized
}

// decode tells the format of a stored value by how it begins.
func decode(data []byte) (obj *unstructured.Unstructured, err error) {
	obj = &unstructured.Unstructured{}
	binary := binaryFormats()
	switch {
	case bytes.HasPrefix(data, []byte("k8s:enc:")):
		err = fmt.Errorf("it is encrypted, so %w", errOpaque)
	case recognizes(binary.protobuf, data):
		obj, err = decodeProtobuf(data)
	case recognizes(binary.cbor, data):
		_, _, err = binary.cbor.Decode(data, nil, obj)
	case yaml.IsJSONBuffer(data):
		err = kubejson.Unmarshal(data, &obj.Object)
	default:
		err = fmt.Errorf("it is not protobuf, JSON or CBOR, so %w", errOpaque)
	}
	switch {
	case err != nil:
		return nil, err
	case isOldDefinition(obj):
		return asV1Definition(obj)
	}
	return obj, nil
}

func decodeProtobuf(data []byte) (*unstructured.Unstructured, error) {
	typed, kind, err := binaryFormats().protobuf.Decode(data, nil, nil)
	if runtime.IsNotRegisteredError(err) {
		return nil, fmt.Errorf("it is the protobuf of %s %s, which is not built into Kubernetes, so %w", kind.GroupVersion(), kind.Kind, errOpaque)
	}
	if err != nil {
		return nil, err
	}
	return asUnstructured(typed, *kind)
}
