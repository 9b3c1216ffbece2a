package dynamic

import (
	"bytes"
	"encoding/json"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubejson "sigs.k8s.io/json"

	"github.com/logbook/logbook/codec"
)

// encode writes JSON, as every collection and apiserver reads that, and as it
// keeps the fields that this release's types lack.
func encode(obj *unstructured.Unstructured) ([]byte, error) {
	stored := codec.WithOwnMeta(obj)
	stored.SetResourceVersion("")
	stored.SetSelfLink("")

	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(stored.Object); err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}

// checkTypes refuses JSON that would fail every list of a typed reader. Of a kind
// that is not built in it can check only the metadata. It returns, apart, the
// first field that a built-in type does not have.
func checkTypes(kind schema.GroupVersionKind, data []byte) (unknownField, err error) {
	typed, err := scheme().New(kind)
	if err != nil {
		return nil, kubejson.UnmarshalCaseSensitivePreserveInts(data, &metav1.PartialObjectMetadata{})
	}
	unknown, err := kubejson.UnmarshalStrict(data, typed, kubejson.DisallowUnknownFields)
	return errors.Join(unknown[:min(len(unknown), 1)]...), err
}
