// Package manifest reads Kubernetes objects as people and kubectl save them:
// JSON or YAML, in lists, streams and multi-document files.
package manifest

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
)

// Entry is one object of a file.
type Entry struct {
	Object *unstructured.Unstructured
	// Deleted says that the object came in a DELETED watch event.
	Deleted bool
	// Position says where it is, such as "pods.json:1: item 3".
	Position string
}

// Read yields the objects in data, each with an apiVersion and a kind. An error
// begins with its position, and is the last thing yielded.
func Read(name string, data []byte) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for doc, err := range documents(data) {
			position := fmt.Sprintf("%s:%d", name, doc.line)
			if err != nil {
				yield(Entry{}, fmt.Errorf("%s: %w", position, err))
				return
			}
			if doc.content != nil && !unpack(doc.content, Entry{Position: position}, schema.GroupVersionKind{}, yield) {
				return
			}
		}
	}
}

// unpack yields the objects in content, and reports whether to go on. The items
// of a list straight from a server have no kind, so the list implies one.
func unpack(content any, entry Entry, implied schema.GroupVersionKind, yield func(Entry, error) bool) bool {
	fail := func(err error) bool {
		yield(Entry{}, fmt.Errorf("%s: %w", entry.Position, err))
		return false
	}
	if items, isArray := content.([]any); isArray {
		for i, item := range items {
			if !unpack(item, Entry{Position: fmt.Sprintf("%s: item %d", entry.Position, i+1)}, implied, yield) {
				return false
			}
		}
		return true
	}
	fields, isObject := content.(map[string]any)
	if !isObject {
		return fail(errors.New("it is not an object; save objects with kubectl's -o json or -o yaml"))
	}

	entry.Object = &unstructured.Unstructured{Object: fields}
	kind := entry.Object.GroupVersionKind()
	items, hasItems := fields["items"]
	switch eventType, _ := fields["type"].(string); {
	case kind.Kind == "" && fields["object"] != nil && eventType != "":
		entry.Deleted = eventType == string(watch.Deleted)
		isChange := eventType != string(watch.Bookmark) && eventType != string(watch.Error)
		return !isChange || unpack(fields["object"], entry, implied, yield)
	case hasItems && strings.HasSuffix(kind.Kind, "List") && entry.Object.GetName() == "":
		return items == nil || unpack(items, entry, kind.GroupVersion().WithKind(strings.TrimSuffix(kind.Kind, "List")), yield)
	case kind.Empty() && implied.Kind != "":
		entry.Object.SetGroupVersionKind(implied)
	case kind.Kind == "" || kind.Version == "":
		return fail(errors.New("the object needs an apiVersion and a kind"))
	}
	return yield(entry, nil)
}
