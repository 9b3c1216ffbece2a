package store

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store/internal/objects/secondary"
)

// Resource describes a collection. APIVersion and Name are all that it needs.
type Resource[T codec.Object] struct {
	// APIVersion is that of the objects, such as "v1" or "example.com/v1".
	APIVersion string
	// Name is the lower-case plural, such as "events".
	Name string
	// Kind is by default the name of the Go type. An unstructured type needs it set.
	Kind string
	// ClusterScoped says that the objects have no namespace.
	ClusterScoped bool

	// Format is how objects are written. It can be changed at any time, as
	// a collection reads every format. An apiserver on the same keys may not.
	Format codec.Format
	// Codec, if set, is used in place of Format. It lets a collection show, as
	// T, objects that are stored as another version.
	Codec Codec[T]
	// Conversions read the objects that are stored in other API versions. Each write stores
	// APIVersion, and [Collection.Rewrite] does so for all. They do not go with a Codec.
	Conversions []Conversion[T]
	// Admit, if set, sees each object about to be created or updated, with the
	// one it replaces, or nil. It returns the object to store, or the error for
	// the writer. It must alter neither argument, and keep the name and namespace.
	Admit func(obj, old T) (T, error)
	// TTL, if positive, deletes an object that long after its last change.
	TTL time.Duration
	// TTLFunc, in place of TTL, gives that of each object as it is stored. For 0 the object
	// stays, and for less it expires at once. It must not alter the object.
	TTLFunc func(T) time.Duration

	// Fields are what a field selector can name, beyond metadata.name and
	// metadata.namespace. A function must depend on the object alone and not
	// alter it; it may be called from any goroutine. If it panics, the list or
	// watch that needed it fails.
	Fields map[string]func(T) string
	// MultiValuedFields are Fields of which an object has any number of values. "f=v" selects
	// an object if one of them is v, and "f!=v" if none is. No value is the same as the empty one.
	MultiValuedFields map[string]func(T) []string
	// IndexedFields and IndexedLabels speed up the lists and watches whose
	// selector asks for one value of such a field or label. Indexes are built in
	// memory on first use.
	IndexedFields []string
	IndexedLabels []string
	// UniqueFields are indexed fields of which no two objects in a namespace may have the same value,
	// unless it is empty. A write through this collection that would repeat one is a 422, with the
	// cause [metav1.CauseTypeFieldValueDuplicate]. Objects that are stored already are not checked.
	UniqueFields []string

	// KeyPrefix is where the objects are kept, as they would be in etcd. The
	// default is "/registry/<group>/<name>/", less the group if that is empty.
	// But if the resource is not there, and an apiserver or an import has put it
	// elsewhere, the default is that place. A resource at two prefixes is logged.
	KeyPrefix string
}

// Codec turns objects into bytes that lack the resourceVersion, and back, as
// [codec.Codec] does. It is called concurrently if the collection is used
// concurrently, is watched or has indexes.
type Codec[T codec.Object] interface {
	Encode(T) ([]byte, error)
	Decode([]byte) (T, error)
}

const (
	nameField      = "metadata.name"
	namespaceField = "metadata.namespace"
)

// complete checks r, fills in its defaults, and copies what it shares with the caller's maps and slices.
func (r *Resource[T]) complete() (schema.GroupVersion, error) {
	version, err := schema.ParseGroupVersion(r.APIVersion)
	if err != nil || version.Version == "" || version.Group != "" && len(validation.IsDNS1123Subdomain(version.Group)) > 0 {
		return version, fmt.Errorf(`APIVersion is %q, and must be like "v1" or "example.com/v1"`, r.APIVersion)
	}
	if len(validation.IsDNS1123Label(r.Name)) > 0 {
		return version, fmt.Errorf(`its Name is %q, and must be a lower-case plural like "events"`, r.Name)
	}
	if r.TTL < 0 {
		return version, fmt.Errorf("TTL is %v, and must be positive, or 0 for none", r.TTL)
	}
	if r.KeyPrefix != "" && r.KeyPrefix != path.Clean("/"+r.KeyPrefix)+"/" {
		return version, fmt.Errorf("KeyPrefix is %q, and must be a clean path with a slash at each end", r.KeyPrefix)
	}
	if r.TTL != 0 && r.TTLFunc != nil {
		return version, errors.New("it has both a TTL and a TTLFunc: let the function return the usual TTL too")
	}
	if _, filledIn := r.Codec.(*versions[T]); filledIn { // r is from Collection.Resource
		r.Codec = nil
	}
	if r.Codec != nil && len(r.Conversions) > 0 {
		return version, errors.New("it has both a Codec and Conversions: let the codec do the converting")
	}
	return version, errors.Join(r.completeKind(), r.completeFields())
}

func (r *Resource[T]) completeKind() error {
	goType := reflect.TypeFor[T]()
	switch {
	case r.Kind != "":
	case goType.Implements(reflect.TypeFor[runtime.Unstructured]()) || goType.Kind() != reflect.Pointer:
		return fmt.Errorf("%v does not tell the kind: set Kind", goType)
	default:
		r.Kind = goType.Elem().Name()
	}
	return nil
}

func (r *Resource[T]) completeFields() error {
	fields := map[string]func(T) string{nameField: T.GetName, namespaceField: T.GetNamespace}
	for name, value := range r.Fields {
		if value == nil || fields[name] != nil {
			return fmt.Errorf("the entry Fields[%q] must be a function, for a field other than %s and %s", name, nameField, namespaceField)
		}
		fields[name] = value
	}
	for name, values := range r.MultiValuedFields {
		if values == nil || fields[name] != nil {
			return fmt.Errorf("the entry MultiValuedFields[%q] must be a function, for a field that has no other entry", name)
		}
	}
	*r = r.clone()
	r.Fields = fields
	for _, name := range r.IndexedFields {
		if !r.hasField(name) {
			return fmt.Errorf("IndexedFields has %q, which is not one of the fields: %s", name, r.fieldNames())
		}
	}
	for _, name := range r.UniqueFields {
		if !r.hasField(name) {
			return fmt.Errorf("UniqueFields has %q, which is not one of the fields: %s", name, r.fieldNames())
		}
		if !slices.Contains(r.IndexedFields, name) {
			r.IndexedFields = append(r.IndexedFields, name)
		}
	}
	for _, key := range r.IndexedLabels {
		if problems := validation.IsQualifiedName(key); len(problems) > 0 {
			return fmt.Errorf("IndexedLabels has %q, which is no label key: %s", key, problems[0])
		}
	}
	return nil
}

// clone returns a copy that shares no map or slice with r.
func (r *Resource[T]) clone() Resource[T] {
	c := *r
	c.Conversions, c.Fields, c.MultiValuedFields = slices.Clone(r.Conversions), maps.Clone(r.Fields), maps.Clone(r.MultiValuedFields)
	c.IndexedFields, c.IndexedLabels, c.UniqueFields = slices.Clone(r.IndexedFields), slices.Clone(r.IndexedLabels), slices.Clone(r.UniqueFields)
	return c
}

func (r *Resource[T]) hasField(name string) bool {
	return r.Fields[name] != nil || r.MultiValuedFields[name] != nil
}

func (r *Resource[T]) fieldEquals(obj T, name, value string) bool {
	if valueOf := r.Fields[name]; valueOf != nil {
		return valueOf(obj) == value
	}
	values := r.MultiValuedFields[name](obj)
	return slices.Contains(values, value) || len(values) == 0 && value == ""
}

func (r *Resource[T]) fieldNames() string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(r.Fields)), maps.Keys(r.MultiValuedFields))
	slices.Sort(names)
	return strings.Join(names, ", ")
}

// indexes returns the indexes of the fields, then those of the labels. indexedTerm relies on that order.
func (r *Resource[T]) indexes() (indexes []secondary.Index) {
	for _, name := range r.IndexedFields {
		valuesOf := r.MultiValuedFields[name]
		if valueOf := r.Fields[name]; valueOf != nil {
			valuesOf = func(obj T) []string { return []string{valueOf(obj)} }
		}
		indexes = append(indexes, func(obj runtime.Object) ([]string, error) { return valuesOf(obj.(T)), nil })
	}
	for _, key := range r.IndexedLabels {
		indexes = append(indexes, func(obj runtime.Object) ([]string, error) { return []string{obj.(metav1.Object).GetLabels()[key]}, nil })
	}
	return indexes
}
