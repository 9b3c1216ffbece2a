package apistorage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
)

// Complete takes the place of rest.CompleteWithOptions for a registry that is to
// serve a collection, such as those of package series. The registry takes on the
// collection's keys, codec, TTL, fields, indexes and Admit function; for that it
// has its PredicateFunc, TTLFunc, BeginCreate and BeginUpdate set. Its NewFunc
// must return a T, getter must be on the collection's DB, and the resource
// must not be one that is encrypted.
func Complete[T codec.Object](rest *registry.Store, getter generic.RESTOptionsGetter, collection *store.Collection[T]) error {
	if rest == nil || rest.NewFunc == nil || getter == nil || collection == nil {
		return errors.New("apistorage.Complete needs a registry with a NewFunc, a RESTOptionsGetter and a collection")
	}
	if _, ok := rest.NewFunc().(T); !ok {
		return fmt.Errorf("the registry's NewFunc returns a %T, and the collection holds %v", rest.NewFunc(), reflect.TypeFor[T]())
	}
	r := collectionRules[T]{collection.Resource()}
	options, err := getter.GetRESTOptions(rest.DefaultQualifiedResource, rest.NewFunc())
	if err != nil {
		return err
	}
	if isTransformed(options.StorageConfig.Transformer, r.KeyPrefix) {
		return fmt.Errorf("%v are to be encrypted, but their collection reads and writes them as they are: leave them out of the encryption config",
			rest.DefaultQualifiedResource)
	}
	options.StorageConfig.Transformer = nil
	options.StorageConfig.Codec, options.StorageConfig.EncodeVersioner = collectionCodec[T]{r.Codec}, nil
	options.StorageConfig.Prefix, options.ResourcePrefix = "", strings.TrimSuffix(r.KeyPrefix, "/")

	rest.PredicateFunc = r.predicate
	if r.TTL > 0 {
		rest.TTLFunc = func(runtime.Object, uint64, bool) (uint64, error) { return uint64(math.Ceil(r.TTL.Seconds())), nil }
	}
	if r.Admit != nil {
		rest.BeginCreate = func(_ context.Context, obj runtime.Object, _ *metav1.CreateOptions) (registry.FinishFunc, error) {
			return r.admit(obj, nil)
		}
		rest.BeginUpdate = func(_ context.Context, obj, old runtime.Object, _ *metav1.UpdateOptions) (registry.FinishFunc, error) {
			return r.admit(obj, old)
		}
	}
	return rest.CompleteWithOptions(&generic.StoreOptions{RESTOptions: options, AttrFunc: r.attributes, Indexers: r.indexers()})
}

// isTransformed has to try, as a resource with no encryption is given a transformer too.
func isTransformed(t value.Transformer, key string) bool {
	if t == nil {
		return false
	}
	const probe = "{}"
	stored, err := t.TransformToStorage(context.Background(), []byte(probe), value.DefaultContext(key))
	return err != nil || string(stored) != probe
}

// collectionRules puts a collection's description in a registry's terms.
type collectionRules[T codec.Object] struct {
	store.Resource[T]
}

func (r collectionRules[T]) predicate(label labels.Selector, field fields.Selector) storage.SelectionPredicate {
	return storage.SelectionPredicate{Label: label, Field: field, GetAttrs: r.attributes, IndexFields: r.IndexedFields, IndexLabels: r.IndexedLabels}
}

func (r collectionRules[T]) attributes(untyped runtime.Object) (labels.Set, fields.Set, error) {
	obj, ok := untyped.(T)
	if !ok {
		return nil, nil, fmt.Errorf("a %T is not one of the %s", untyped, r.Name)
	}
	set := make(fields.Set, len(r.Fields)+2)
	set["metadata.name"], set["metadata.namespace"] = obj.GetName(), obj.GetNamespace()
	for name, valueOf := range r.Fields {
		set[name] = valueOf(obj)
	}
	return obj.GetLabels(), set, nil
}

func (r collectionRules[T]) indexers() *cache.Indexers {
	indexers := cache.Indexers{}
	for _, name := range r.IndexedFields {
		if valueOf := r.Fields[name]; valueOf != nil { // a name or a namespace is in the key
			indexers[storage.FieldIndex(name)] = func(obj any) ([]string, error) { return []string{valueOf(obj.(T))}, nil }
		}
	}
	for _, key := range r.IndexedLabels {
		indexers[storage.LabelIndex(key)] = func(obj any) ([]string, error) { return []string{obj.(T).GetLabels()[key]}, nil }
	}
	return &indexers
}

// admit alters obj in place, as a registry's hooks do.
func (r collectionRules[T]) admit(obj, old runtime.Object) (registry.FinishFunc, error) {
	previous, _ := old.(T) // nil for a creation
	admitted, err := r.Admit(obj.(T), previous)
	if err != nil {
		return nil, err
	}
	return func(context.Context, bool) {}, overwrite(obj, admitted)
}

func overwrite(target, source runtime.Object) error {
	if reflect.TypeOf(target) != reflect.TypeOf(source) || reflect.ValueOf(source).IsNil() {
		return fmt.Errorf("a %T cannot be set from the %T that the collection gave", target, source)
	}
	reflect.ValueOf(target).Elem().Set(reflect.ValueOf(source).Elem())
	return nil
}

// collectionCodec is a collection's codec as a runtime.Codec.
type collectionCodec[T codec.Object] struct {
	codec store.Codec[T]
}

func (c collectionCodec[T]) Identifier() runtime.Identifier {
	return runtime.Identifier("logbook:" + reflect.TypeFor[T]().String())
}

func (c collectionCodec[T]) Encode(untyped runtime.Object, w io.Writer) error {
	obj, ok := untyped.(T)
	if !ok {
		return fmt.Errorf("a %T is not a %v", untyped, reflect.TypeFor[T]())
	}
	data, err := c.codec.Encode(obj)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

func (c collectionCodec[T]) Decode(data []byte, _ *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	obj, err := c.codec.Decode(data)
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
