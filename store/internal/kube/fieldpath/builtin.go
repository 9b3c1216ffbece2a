package fieldpath

import (
	"encoding/json"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// exceptions are the names that kube-apiserver does not read as a plain path, or
// that never equal "" there.
var exceptions = map[schema.GroupKind]map[string]Field{
	{Kind: "Event"}: {"source": firstOf("", "source.component", "reportingComponent")},
	{Kind: "Node"}:  {"spec.unschedulable": firstOf("false", "spec.unschedulable")},
	{Kind: "Pod"}: {
		"spec.host":               firstOf("", "spec.nodeName"),
		"spec.hostNetwork":        firstOf("false", "spec.hostNetwork"),
		"spec.serviceAccountName": firstOf("", "spec.serviceAccountName", "spec.serviceAccount"),
	},
	{Kind: "ReplicationController"}: {"status.replicas": firstOf("0", "status.replicas")},
	{Group: "batch", Kind: "Job"}:   {"status.successful": firstOf("0", "status.succeeded")},
}

func firstOf(absent string, names ...string) Field {
	f := Field{Status: Scalar, absent: []string{absent}}
	for _, name := range names {
		f.paths = append(f.paths, split(name))
	}
	return f
}

// OfBuiltin returns the field of a kind that the scheme has, in any of its versions.
func OfBuiltin(scheme *runtime.Scheme, kind schema.GroupKind, name string) Field {
	if f, ok := exceptions[kind][name]; ok {
		return f
	}
	path := split(name)
	best := fieldAt(path, Undeclared, absentAny)
	for _, version := range scheme.VersionsForGroupKind(kind) {
		best = better(best, inType(scheme.KnownTypes(version)[kind.Kind], path))
	}
	return best
}

func inType(t reflect.Type, path []string) Field {
	for depth := 0; t != nil; depth++ {
		t = withoutPointer(t)
		switch {
		case isFreeForm(t) && depth < len(path):
			return fieldAt(path, Unknown, absentAny)
		case depth >= len(path):
			return leafOf(t, path)
		case t.Kind() == reflect.Map:
			t = t.Elem()
			if leafOf(t, path).Status == Scalar {
				path = mapEntry(path, depth)
			}
		case t.Kind() == reflect.Struct:
			t = jsonField(t, path[depth])
		default:
			t = nil
		}
	}
	return fieldAt(path, Undeclared, absentAny)
}

func withoutPointer(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func isFreeForm(t reflect.Type) bool {
	return t == reflect.TypeFor[runtime.RawExtension]()
}

func leafOf(t reflect.Type, path []string) Field {
	t = withoutPointer(t)
	switch {
	case t.Kind() == reflect.String, t == reflect.TypeFor[[]byte]():
		return fieldAt(path, Scalar, absentString)
	case t.Kind() == reflect.Bool:
		return fieldAt(path, Scalar, absentBool)
	case t.ConvertibleTo(reflect.TypeFor[float64]()):
		return fieldAt(path, Scalar, absentNumber)
	case !isFreeForm(t) && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()): // a time, a quantity or an IntOrString
		return fieldAt(path, Scalar, absentAny)
	}
	return fieldAt(path, Composite, absentAny)
}

// jsonField returns the type of the field of a struct that has the name in JSON, or nil.
func jsonField(t reflect.Type, name string) reflect.Type {
	for f := range t.Fields() {
		switch tagged, _, _ := strings.Cut(f.Tag.Get("json"), ","); {
		case tagged != "" && tagged == name:
			return f.Type
		case tagged == "" && f.Anonymous && f.Type.Kind() == reflect.Struct:
			if inlined := jsonField(f.Type, name); inlined != nil {
				return inlined
			}
		}
	}
	return nil
}
