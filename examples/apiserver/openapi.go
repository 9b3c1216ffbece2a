package main

import (
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	generated "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// openAPIDefinitions derives those of Namespaces and Events from their Go types,
// as only k8s.io/kubernetes has them generated. For your own types, run openapi-gen.
func openAPIDefinitions(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
	d := definitions{generated.GetOpenAPIDefinitions(ref), ref}
	for _, list := range []reflect.Type{reflect.TypeFor[corev1.NamespaceList](), reflect.TypeFor[corev1.EventList](), reflect.TypeFor[eventsv1.EventList]()} {
		d.define(list)
	}
	return d.byName
}

type definitions struct {
	byName map[string]common.OpenAPIDefinition
	ref    common.ReferenceCallback
}

// define adds a struct, and all that it refers to, and returns its name.
func (d definitions) define(t reflect.Type) string {
	zero := reflect.New(t).Interface()
	name := util.GetCanonicalTypeName(zero)
	if _, known := d.byName[name]; known {
		return name
	}
	docs := zero.(interface{ SwaggerDoc() map[string]string }).SwaggerDoc()
	definition := common.OpenAPIDefinition{Schema: *new(spec.Schema).Typed("object", "").WithDescription(docs[""])}
	for _, field := range reflect.VisibleFields(t) {
		property, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if inlined := t.Field(field.Index[0]).Name == "TypeMeta"; property == "" || len(field.Index) > 1 && !inlined {
			continue
		}
		definition.Schema.SetProperty(property, *d.schema(field.Type, &definition).WithDescription(docs[property]))
	}
	d.byName[name] = definition
	return name
}

func (d definitions) schema(t reflect.Type, within *common.OpenAPIDefinition) *spec.Schema {
	switch t.Kind() {
	case reflect.Pointer:
		return d.schema(t.Elem(), within)
	case reflect.Slice:
		return spec.ArrayProperty(d.schema(t.Elem(), within))
	case reflect.Struct:
		name := d.define(t)
		within.Dependencies = append(within.Dependencies, name)
		return &spec.Schema{SchemaProps: spec.SchemaProps{Ref: d.ref(name)}}
	}
	return new(spec.Schema).Typed(common.OpenAPITypeFormat(t.Kind().String()))
}
