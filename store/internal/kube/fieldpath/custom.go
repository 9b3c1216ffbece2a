package fieldpath

import (
	"reflect"
	"slices"

	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// OfCustom returns the field of a kind that is not built in. crd is nil if there is none.
func OfCustom(crd *crdv1.CustomResourceDefinitionSpec, name string) Field {
	path := split(name)
	if common := reflect.TypeFor[metav1.PartialObjectMetadata](); jsonField(common, path[0]) != nil {
		return inType(common, path)
	}
	if crd == nil {
		return fieldAt(path, Unknown, absentAny)
	}
	best := fieldAt(path, Undeclared, absentAny)
	for _, version := range crd.Versions {
		if slices.Contains(version.SelectableFields, crdv1.SelectableField{JSONPath: "." + name}) {
			return fieldAt(path, Scalar, absentString) // as to kube-apiserver, whatever its type
		}
		best = better(best, inSchema(ptr.Deref(version.Schema, crdv1.CustomResourceValidation{}).OpenAPIV3Schema, path))
	}
	return best
}

func inSchema(s *crdv1.JSONSchemaProps, path []string) Field {
	for depth := 0; s != nil; depth++ {
		if depth >= len(path) {
			return leafOfSchema(s, path)
		}
		switch property, declared := s.Properties[path[depth]]; {
		case declared:
			s = &property
		case s.AdditionalProperties != nil:
			s = s.AdditionalProperties.Schema
			if s != nil && leafOfSchema(s, path).Status == Scalar {
				path = mapEntry(path, depth)
			}
		case ptr.Deref(s.XPreserveUnknownFields, false) || s.XEmbeddedResource:
			s = nil
		default:
			return fieldAt(path, Undeclared, absentAny)
		}
	}
	return fieldAt(path, Unknown, absentAny)
}

func leafOfSchema(s *crdv1.JSONSchemaProps, path []string) Field {
	switch s.Type {
	case "string":
		return fieldAt(path, Scalar, absentString)
	case "boolean":
		return fieldAt(path, Scalar, absentBool)
	case "integer", "number":
		return fieldAt(path, Scalar, absentNumber)
	case "object", "array":
		return fieldAt(path, Composite, absentAny)
	}
	if s.XIntOrString {
		return fieldAt(path, Scalar, absentAny)
	}
	return fieldAt(path, Unknown, absentAny)
}
