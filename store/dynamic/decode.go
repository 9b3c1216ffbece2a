package dynamic

import (
	"bytes"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/object"
	"github.com/logbook/logbook/store/internal/record"
)

// errOpaque marks a value that is not known to be bad, and cannot be read here.
var errOpaque = errors.New("only the program that wrote it can read it")

// objectIn returns the object of a record, with its version.
func objectIn(r *record.Record) (*unstructured.Unstructured, error) {
	obj, err := decode(r.Value)
	if err != nil {
		return nil, &object.UnreadableError{Key: r.Key, Rev: r.Rev, Err: err}
	}
	obj.SetResourceVersion(rv.FromRevision(r.Rev).String())
	return obj, nil
}

// decode tells the format of a stored value by how it begins.
func decode(data []byte) (obj *unstructured.Unstructured, err error) {
	obj = &unstructured.Unstructured{}
	switch {
	case bytes.HasPrefix(data, []byte("k8s:enc:")):
		err = fmt.Errorf("it is encrypted, so %w", errOpaque)
	case bytes.HasPrefix(data, []byte("k8s\x00")):
		obj, err = decodeProtobuf(data)
	case bytes.HasPrefix(data, []byte("\xd9\xd9\xf7")):
		_, _, err = cbor.NewSerializer(scheme(), scheme()).Decode(data, nil, obj)
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")):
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
	typed, kind, err := protobuf.NewSerializer(scheme(), scheme()).Decode(data, nil, nil)
	if runtime.IsNotRegisteredError(err) {
		return nil, fmt.Errorf("it is the protobuf of %s %s, which is not built into Kubernetes, so %w", kind.GroupVersion(), kind.Kind, errOpaque)
	}
	if err != nil {
		return nil, err
	}
	return asUnstructured(typed, *kind)
}
