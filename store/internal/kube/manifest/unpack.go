package manifest

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store/internal/kube/builtin"
)

// place is where a value lies in its document, and what that says of it.
type place struct {
	position  string
	listDepth int
	itemKind  schema.GroupVersionKind // that of a typed list, whose items state none
	deleted   bool
	itemsDone int // how many of its items have been yielded already
}

// unpack yields the objects in content.
func (r *reader) unpack(content any, at place) error {
	if at.listDepth > maxListDepth {
		return fmt.Errorf("%s: %w", at.position, errListsTooDeep)
	}
	if l, isList := asList(content, at); isList {
		for i := at.itemsDone; i < len(l.items); i++ {
			if err := r.unpack(l.items[i], l.placeOf(i)); err != nil {
				return err
			}
		}
		return nil
	}
	fields, isObject := content.(map[string]any)
	if !isObject {
		return r.nonObject(at, ErrNotObject)
	}
	obj := &unstructured.Unstructured{Object: fields}
	switch eventType, inner := asWatchEvent(obj); eventType {
	case "":
		return r.yieldObject(obj, at)
	case watch.Bookmark, watch.Error:
		return nil
	default:
		at.deleted = eventType == watch.Deleted
		return r.unpack(inner, at)
	}
}

func (r *reader) yieldObject(obj *unstructured.Unstructured, at place) error {
	for _, kind := range []schema.GroupVersionKind{at.itemKind, eventKindOf(obj), r.Kind} {
		fillKind(obj, kind)
	}
	if kind := obj.GroupVersionKind(); kind.Kind == "" || kind.Version == "" {
		return r.nonObject(at, ErrNoKind)
	}
	if nestsDeeperThan(maxDepth, obj.Object) {
		return fmt.Errorf("%s: %w", at.position, errTooDeep)
	}
	entry := Entry{Object: obj, Deleted: at.deleted, Position: at.position, Warning: r.warning}
	r.warning = ""
	if !r.yield(entry, nil) {
		return errStopped
	}
	return nil
}

func (r *reader) nonObject(at place, err error) error {
	err = fmt.Errorf("%s: %w", at.position, err)
	if r.OnNonObject == nil {
		return err
	}
	r.OnNonObject(err)
	return nil
}

// list is an array, or an object with items.
type list struct {
	items []any
	at    place
}

func (l list) placeOf(i int) place {
	return place{position: fmt.Sprintf("%s: item %d", l.at.position, i+1), listDepth: l.at.listDepth + 1, itemKind: l.at.itemKind}
}

var builtinScheme = sync.OnceValue(builtin.NewScheme)

func asList(content any, at place) (_ list, isList bool) {
	if items, isArray := content.([]any); isArray {
		return list{items, at}, true
	}
	fields, _ := content.(map[string]any)
	value, hasItems := fields["items"]
	if !hasItems {
		return list{}, false
	}

	// kubectl takes all that has items for a list, and so cannot create a custom
	// resource with a field of that name. Such an object is told by its name.
	obj := &unstructured.Unstructured{Object: fields}
	kind := obj.GroupVersionKind()
	itemKind, endsInList := strings.CutSuffix(kind.Kind, "List")
	switch {
	case obj.GetName() != "" && (!endsInList || !builtinScheme().Recognizes(kind)):
		return list{}, false
	case obj.GetGenerateName() != "" && !endsInList:
		return list{}, false
	}
	at.itemKind = kind.GroupVersion().WithKind(itemKind)
	items, isArray := value.([]any)
	if !isArray && value != nil {
		items = []any{value}
	}
	return list{items, at}, true
}

// asWatchEvent returns the type and the object of a watch event, as an apiserver or
// eventrouter writes it. The type of anything else is empty.
func asWatchEvent(obj *unstructured.Unstructured) (watch.EventType, any) {
	for _, keys := range [][2]string{{"type", "object"}, {"verb", "event"}} {
		eventType, _ := obj.Object[keys[0]].(string)
		if inner := obj.Object[keys[1]]; eventType != "" && inner != nil && obj.GetKind() == "" {
			return watch.EventType(eventType), inner
		}
	}
	return "", nil
}

// eventKindOf tells an Event by the field that names its subject, as exporters state no kind.
func eventKindOf(obj *unstructured.Unstructured) schema.GroupVersionKind {
	if _, ok := obj.Object["involvedObject"].(map[string]any); ok {
		return schema.GroupVersionKind{Version: "v1", Kind: "Event"}
	}
	if _, ok := obj.Object["regarding"].(map[string]any); ok {
		return schema.GroupVersionKind{Group: "events.k8s.io", Version: "v1", Kind: "Event"}
	}
	return schema.GroupVersionKind{}
}

// fillKind gives obj the apiVersion and the kind that it lacks, unless what it has disagrees.
func fillKind(obj *unstructured.Unstructured, kind schema.GroupVersionKind) {
	if kind.Kind == "" || kind.Version == "" {
		return
	}
	apiVersion := cmp.Or(obj.GetAPIVersion(), kind.GroupVersion().String())
	filled := schema.FromAPIVersionAndKind(apiVersion, cmp.Or(obj.GetKind(), kind.Kind))
	if filled.Version != "" && filled.GroupKind() == kind.GroupKind() {
		obj.SetAPIVersion(apiVersion)
		obj.SetKind(kind.Kind)
	}
}
