package kinds

import (
	"maps"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource/tableconvertor"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// compiledCRD is what the versions of a CRD share.
type compiledCRD struct {
	crd          *crdv1.CustomResourceDefinition
	props        map[string]*apiextensions.JSONSchemaProps // by version
	schemas      schemas
	types        managedfields.TypeConverter
	safe, unsafe runtime.ObjectConvertor
}

func compile(crd *crdv1.CustomResourceDefinition, conversion Conversion, converts bool) (c *compiledCRD, err error) {
	c = &compiledCRD{crd: crd, props: map[string]*apiextensions.JSONSchemaProps{}, schemas: schemas{}}
	models := map[string]*spec.Schema{}
	for _, v := range crd.Spec.Versions {
		if err := c.compileVersion(v); err != nil {
			return nil, err
		}
		openAPI, err := builder.BuildOpenAPIV3(crd, v.Name, builder.Options{})
		if err != nil {
			return nil, err
		}
		maps.Copy(models, openAPI.Components.Schemas)
	}
	c.types, err = managedfields.NewTypeConverter(models, false)
	if err != nil {
		return nil, err
	}
	c.safe, c.unsafe, err = conversion.newConvertors(*crd, converts, c.schemas)
	return c, err
}

func (c *compiledCRD) compileVersion(v crdv1.CustomResourceDefinitionVersion) error {
	props := &apiextensions.JSONSchemaProps{}
	if err := crdv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(v.Schema.OpenAPIV3Schema, props, nil); err != nil {
		return err
	}
	s, err := structural.NewStructural(props)
	if err != nil {
		return err
	}
	s = s.DeepCopy() // its defaults are those of props
	c.props[v.Name], c.schemas[c.kind(v.Name)] = props, s
	return defaulting.PruneDefaults(s)
}

func (c *compiledCRD) kind(version string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: c.crd.Spec.Group, Version: version, Kind: c.crd.Spec.Names.Kind}
}

func (c *compiledCRD) rules(k *Kind, v crdv1.CustomResourceDefinitionVersion) (*Rules, error) {
	kind := k.GroupVersionKind()
	stored, err := apihelpers.GetCRDStorageVersion(c.crd)
	if err != nil {
		return nil, err
	}
	r := &Rules{
		New: func() runtime.Object { return withKind(&unstructured.Unstructured{}, kind) },
		NewList: func() runtime.Object {
			return withKind(&unstructured.UnstructuredList{}, kind.GroupVersion().WithKind(c.crd.Spec.Names.ListKind))
		},
		Codec:      storageCodec{c.schemas, c.unsafe, c.kind(stored), kind},
		Endpoints:  map[string]Endpoint{},
		PatchTypes: customPatchTypes,
	}
	if err := c.addStrategies(r, k, v); err != nil {
		return nil, err
	}
	table, _ := tableconvertor.New(columnsOf(v)) // with an error, it returns the default table
	for subresource, e := range r.Endpoints {
		e.Scope, err = c.scope(k, subresource)
		if err != nil {
			return nil, err
		}
		e.Scope.TableConvertor = table
		r.Endpoints[subresource] = e
	}
	if v.Subresources != nil && v.Subresources.Scale != nil {
		scope, err := k.unstoredScope("scale", scaleKind)
		if err != nil {
			return nil, err
		}
		r.Endpoints["scale"], r.Scale = Endpoint{Scope: scope}, customScale(&c.crd.Spec, kind.GroupVersion(), v.Subresources.Scale)
	}
	return r, nil
}

func columnsOf(v crdv1.CustomResourceDefinitionVersion) []crdv1.CustomResourceColumnDefinition {
	if len(v.AdditionalPrinterColumns) > 0 {
		return v.AdditionalPrinterColumns
	}
	description := metav1.ObjectMeta{}.SwaggerDoc()["creationTimestamp"]
	return []crdv1.CustomResourceColumnDefinition{{Name: "Age", Type: "date", Description: description, JSONPath: ".metadata.creationTimestamp"}}
}

func withKind(obj runtime.Object, kind schema.GroupVersionKind) runtime.Object {
	obj.GetObjectKind().SetGroupVersionKind(kind)
	return obj
}

func (c *compiledCRD) addStrategies(r *Rules, k *Kind, v crdv1.CustomResourceDefinitionVersion) error {
	var subresources apiextensions.CustomResourceSubresources
	if v.Subresources != nil {
		if err := crdv1.Convert_v1_CustomResourceSubresources_To_apiextensions_CustomResourceSubresources(v.Subresources, &subresources, nil); err != nil {
			return err
		}
	}
	validator, _, err := validation.NewSchemaValidator(c.props[v.Name])
	if err != nil {
		return err
	}
	var statusValidator validation.SchemaValidator
	if status, described := c.props[v.Name].Properties["status"]; described && subresources.Status != nil {
		statusValidator, _, err = validation.NewSchemaValidator(&status)
		if err != nil {
			return err
		}
	}
	strategy := customresource.NewStrategy(unstructuredscheme.NewUnstructuredObjectTyper(), k.Namespaced, k.GroupVersionKind(),
		validator, statusValidator, c.schemas[k.GroupVersionKind()], subresources.Status, subresources.Scale, v.SelectableFields)
	r.Attributes, r.Endpoints[""] = strategy.GetAttrs, Endpoint{Strategy: strategy}
	if subresources.Status != nil {
		r.Endpoints["status"] = Endpoint{Strategy: customresource.NewStatusStrategy(strategy)}
	}
	return nil
}

func (c *compiledCRD) scope(k *Kind, subresource string) (_ *handlers.RequestScope, err error) {
	kind := k.GroupVersionKind()
	scope := k.NewScope(subresource, kind)
	scope.Serializer, scope.StandardSerializers = customSerializer{c.schemas}, textFormats()
	scope.Creater, scope.Typer = unstructuredscheme.NewUnstructuredCreator(), unstructuredscheme.NewUnstructuredObjectTyper()
	scope.Convertor, scope.UnsafeConvertor, scope.Defaulter = c.safe, c.unsafe, c.schemas
	filters := filtersFor(managedfields.NewDefaultCRDFieldManager, c.ignoredFields(subresource))
	scope.FieldManager, err = managedfields.NewDefaultCRDFieldManager(c.types, c.safe, c.schemas, scope.Creater, kind, kind.GroupVersion(), subresource, filters)
	return scope, err
}

func (c *compiledCRD) ignoredFields(subresource string) ignoredFields {
	ignored := []string{"status"}
	if subresource == "status" {
		ignored = []string{"metadata", "spec"}
	}
	byVersion := ignoredFields{}
	for _, v := range c.crd.Spec.Versions {
		if v.Subresources != nil && v.Subresources.Status != nil {
			byVersion[c.kind(v.Name).GroupVersion().String()] = ignored
		}
	}
	return byVersion
}
