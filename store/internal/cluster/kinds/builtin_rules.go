package kinds

import (
	"sync"

	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdapply "k8s.io/apiextensions-apiserver/pkg/client/applyconfiguration"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/client-go/applyconfigurations"

	"github.com/logbook/logbook/store/internal/base/invariant"
)

// The schemas by which apply merges lists. The first takes some 100 ms to parse.
var (
	builtinTypes = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(Scheme()) })
	crdTypes     = sync.OnceValue(func() managedfields.TypeConverter { return crdapply.NewTypeConverter(Scheme()) })
)

var (
	customPatchTypes = []string{string(types.JSONPatchType), string(types.MergePatchType), string(types.ApplyYAMLPatchType)}
	// BuiltinPatchTypes have the strategic merge patch too.
	BuiltinPatchTypes = append([]string{string(types.StrategicMergePatchType)}, customPatchTypes...)
)

func builtinRules(k *Kind, t traits) (*Rules, error) {
	kind := k.GroupVersionKind()
	binary := protobuf.NewSerializer(Scheme(), Scheme())
	r := &Rules{
		New:            constructorOf(kind),
		NewList:        constructorOf(kind.GroupVersion().WithKind(kind.Kind + "List")),
		Codec:          runtime.NewCodec(Codecs().EncoderForVersion(binary, kind.GroupVersion()), runtime.WithoutVersionDecoder{Decoder: binary}),
		Attributes:     t.attributes,
		Endpoints:      map[string]Endpoint{},
		PatchTypes:     BuiltinPatchTypes,
		ReturnsDeleted: t.has(returnsDeleted),
	}
	schemas := builtinTypes
	if k.Group == crdv1.GroupName {
		schemas = crdTypes
	}
	selectable := t.selectable(r.New())
	if t.fields != nil && !k.Namespaced { // as in kube-apiserver, a cluster-scoped kind with its own fields lacks this one
		delete(selectable, "metadata.namespace")
	}

	resource := k.APIResource
	resource.Name = ""
	for _, sub := range append([]metav1.APIResource{resource}, k.Subresources...) {
		strategy := newStrategy(k, t, sub.Name)
		e := Endpoint{Strategy: strategy}
		var err error
		if bodyKind := (schema.GroupVersionKind{Group: sub.Group, Version: sub.Version, Kind: sub.Kind}); bodyKind == kind && k.IsStored() {
			e.Scope, err = k.typedScope(sub.Name, kind, schemas(), selectable, strategy.ignoredFields())
		} else {
			e.Scope, err = k.unstoredScope(sub.Name, bodyKind)
		}
		if err != nil {
			return nil, err
		}
		r.Endpoints[sub.Name] = e
	}
	if _, scales := r.Endpoints["scale"]; scales {
		r.Scale = builtinScale(kind.GroupVersion(), r.Endpoints["scale"].Scope.Kind)
	}
	return r, nil
}

// constructorOf is for a kind that the scheme is known to have.
func constructorOf(kind schema.GroupVersionKind) func() runtime.Object {
	return func() runtime.Object {
		obj, err := Scheme().New(kind)
		invariant.NoError(err, "the scheme has every built-in kind")
		return obj
	}
}

// unstoredScope is for a kind that is never stored, as a Scale is not.
func (k *Kind) unstoredScope(subresource string, bodyKind schema.GroupVersionKind) (*handlers.RequestScope, error) {
	scope, err := k.typedScope(subresource, bodyKind, managedfields.NewDeducedTypeConverter(), nil, nil)
	if subresource == "eviction" {
		scope.AcceptsGroupVersionDelegate = anyVersionOf(bodyKind.Group)
	}
	return scope, err
}

type anyVersionOf string

func (group anyVersionOf) AcceptsGroupVersion(version schema.GroupVersion) bool {
	return version.Group == string(group)
}

func (k *Kind) typedScope(
	subresource string, bodyKind schema.GroupVersionKind, schemas managedfields.TypeConverter, selectable fields.Set, ignored ignoredFields,
) (_ *handlers.RequestScope, err error) {
	scope := k.NewScope(subresource, bodyKind)
	scope.Serializer, scope.Creater, scope.Defaulter, scope.Typer = Codecs(), Scheme(), Scheme(), Scheme()
	scope.Convertor = convertor{Scheme(), selectable}
	scope.UnsafeConvertor = runtime.UnsafeObjectConvertor(Scheme())
	scope.FieldManager, err = managedfields.NewDefaultFieldManager(
		schemas, scope.UnsafeConvertor, Scheme(), Scheme(), bodyKind, bodyKind.GroupVersion(), subresource, filtersFor(managedfields.NewDefaultFieldManager, ignored))
	return scope, err
}

func (t traits) attributes(obj runtime.Object) (labels.Set, fields.Set, error) {
	return obj.(metav1.Object).GetLabels(), t.selectable(obj), nil
}

func (t traits) selectable(obj runtime.Object) fields.Set {
	set := fields.Set{}
	if t.fields != nil {
		set = t.fields(obj)
	}
	set["metadata.name"], set["metadata.namespace"] = obj.(metav1.Object).GetName(), obj.(metav1.Object).GetNamespace()
	return set
}
