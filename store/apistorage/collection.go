package apistorage

import (
	"context"
	"errors"
	"fmt"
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
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// Complete takes the place of rest.CompleteWithOptions for a registry that is to
// serve a collection, such as those of package series. The registry takes on the
// collection's keys, codec, TTL, fields, indexes and Admit function; for that it
// has its PredicateFunc, TTLFunc, BeginCreate and BeginUpdate set. Its NewFunc
// must return a T, getter must be on the collection's DB, and the resource
// must not be one that is encrypted. The collection can have no TTLFunc, and no
// unique or multi-valued fields.
func Complete[T codec.Object](rest *registry.Store, getter generic.RESTOptionsGetter, collection *store.Collection[T]) error {
	if rest == nil || rest.NewFunc == nil || getter == nil || collection == nil {
		return errors.New("apistorage.Complete needs a registry with a NewFunc, a RESTOptionsGetter and a collection")
	}
	if _, ok := rest.NewFunc().(T); !ok {
		return fmt.Errorf("the registry's NewFunc returns a %T, and the collection holds %v", rest.NewFunc(), reflect.TypeFor[T]())
	}
	r := collectionRules[T]{collection.Resource()}
	if r.TTLFunc != nil || len(r.UniqueFields)+len(r.MultiValuedFields) > 0 {
		return fmt.Errorf("the collection of %s has a TTLFunc, UniqueFields or MultiValuedFields, which a registry cannot honor", r.Name)
	}
	options, err := r.storageOptions(rest, getter)
	if err != nil {
		return err
	}
	if rest.CreateStrategy != nil && rest.CreateStrategy.NamespaceScoped() == r.ClusterScoped {
		return fmt.Errorf("the collection holds %v, and the registry's strategy has the other scope", r.description())
	}

	rest.PredicateFunc = r.predicate
	if r.TTL > 0 {
		rest.TTLFunc = func(runtime.Object, uint64, bool) (uint64, error) { return uint64(math.Ceil(r.TTL.Seconds())), nil }
	}
	rest.BeginCreate = func(_ context.Context, obj runtime.Object, _ *metav1.CreateOptions) (registry.FinishFunc, error) {
		return r.admit(obj, nil)
	}
	rest.BeginUpdate = func(_ context.Context, obj, old runtime.Object, _ *metav1.UpdateOptions) (registry.FinishFunc, error) {
		return r.admit(obj, old)
	}
	err = rest.CompleteWithOptions(&generic.StoreOptions{RESTOptions: options, AttrFunc: r.attributes, Indexers: r.indexers()})
	rest.Storage.Codec = dryRunCodec{options.StorageConfig.Codec}
	return err
}

// collectionRules puts a collection's description in a registry's terms.
type collectionRules[T codec.Object] struct {
	store.Resource[T]
}

func (r collectionRules[T]) description() catalogue.Description {
	kind := schema.FromAPIVersionAndKind(r.APIVersion, r.Kind)
	return catalogue.Description{Group: kind.Group, Version: kind.Version, Resource: r.Name, Kind: r.Kind, Namespaced: !r.ClusterScoped}
}

func (r collectionRules[T]) storageOptions(rest *registry.Store, getter generic.RESTOptionsGetter) (generic.RESTOptions, error) {
	options, err := getter.GetRESTOptions(rest.DefaultQualifiedResource, rest.NewFunc())
	switch {
	case err != nil:
		return options, err
	case options.Decorator == nil:
		return options, errors.New("the RESTOptionsGetter gives no Decorator")
	case options.StorageConfig != nil && changesValues(options.StorageConfig.Transformer, r.KeyPrefix):
		return options, fmt.Errorf("%v are to be encrypted, but their collection reads and writes them as they are: leave them out of the encryption config",
			rest.DefaultQualifiedResource)
	}
	options.StorageConfig = (&storagebackend.Config{Codec: collectionCodec[T]{r}}).ForResource(rest.DefaultQualifiedResource)
	options.ResourcePrefix = strings.TrimSuffix(r.KeyPrefix, "/")
	return options, nil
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
	finish := func(context.Context, bool) {}
	if err := r.description().CheckNames(obj.(T)); err != nil || r.Admit == nil {
		return finish, err
	}
	previous, _ := old.(T) // nil for a creation
	admitted, err := r.Admit(obj.(T), previous)
	if err != nil {
		return nil, err
	}
	return finish, overwrite(obj, admitted)
}

func overwrite(target, source runtime.Object) error {
	if reflect.TypeOf(target) != reflect.TypeOf(source) || reflect.ValueOf(source).IsNil() {
		return fmt.Errorf("a %T cannot be set from the %T that the collection gave", target, source)
	}
	reflect.ValueOf(target).Elem().Set(reflect.ValueOf(source).Elem())
	return nil
}
