package codec

import (
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
)

// WithOwnMeta returns a shallow copy of obj on which the setters of type and
// object metadata can be called without altering obj. All else is shared.
//
// It is cheaper than a deep copy, and does not panic as that does on an
// unstructured object that holds an int or a []string.
func WithOwnMeta[T Object](obj T) T {
	original := reflect.ValueOf(obj)
	if original.Kind() != reflect.Pointer || original.IsNil() {
		return obj
	}
	pointer := reflect.New(original.Type().Elem())
	pointer.Elem().Set(original.Elem())
	copied := pointer.Interface()

	if u, ok := copied.(runtime.Unstructured); ok {
		content := maps.Clone(u.UnstructuredContent())
		if metadata, ok := content["metadata"].(map[string]any); ok {
			content["metadata"] = maps.Clone(metadata)
		}
		u.SetUnstructuredContent(content)
	}
	return copied.(T)
}
