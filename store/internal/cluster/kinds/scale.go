package kinds

import (
	"cmp"
	"fmt"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

var scaleKind = autoscalingv1.SchemeGroupVersion.WithKind("Scale")

// Scale maps the objects of a kind to their scale subresource, and back.
type Scale struct {
	kind                   schema.GroupVersionKind // of the subresource; old APIs have their own
	parent                 schema.GroupVersion
	spec, status, selector []string // paths in the parent
	unsetReplicas          int64
	specByVersion          managedfields.ResourcePathMappings
}

func builtinScale(parent schema.GroupVersion, kind schema.GroupVersionKind) *Scale {
	s := &Scale{
		kind: kind, parent: parent, unsetReplicas: 1, specByVersion: managedfields.ResourcePathMappings{},
		spec: []string{"spec", "replicas"}, status: []string{"status", "replicas"}, selector: []string{"spec", "selector"},
	}
	addPath(s.specByVersion, parent.String(), s.spec)
	return s
}

func customScale(spec *crdv1.CustomResourceDefinitionSpec, parent schema.GroupVersion, paths *crdv1.CustomResourceSubresourceScale) *Scale {
	split := func(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }
	s := &Scale{
		kind: scaleKind, parent: parent, specByVersion: managedfields.ResourcePathMappings{},
		spec: split(paths.SpecReplicasPath), status: split(paths.StatusReplicasPath), selector: split(ptr.Deref(paths.LabelSelectorPath, "")),
	}
	for _, version := range spec.Versions {
		var path []string
		if version.Subresources != nil && version.Subresources.Scale != nil {
			path = split(version.Subresources.Scale.SpecReplicasPath)
		}
		addPath(s.specByVersion, spec.Group+"/"+version.Name, path)
	}
	return s
}

// New returns an empty object of the subresource.
func (s *Scale) New() runtime.Object {
	return constructorOf(s.kind)()
}

// Read is [Scale.Of] for a get, which fails if a custom resource has no replicas.
func (s *Scale) Read(parent runtime.Object) (runtime.Object, error) {
	if custom, ok := parent.(*unstructured.Unstructured); ok {
		if _, isSet, _ := unstructured.NestedFieldNoCopy(custom.Object, s.spec...); !isSet {
			return nil, apierrors.NewInternalError(fmt.Errorf("the spec replicas field %q does not exist", "."+strings.Join(s.spec, ".")))
		}
	}
	return s.Of(parent)
}

// Of returns the scale of parent.
func (s *Scale) Of(parent runtime.Object) (runtime.Object, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(parent)
	if err != nil {
		return nil, err
	}
	wanted, isSet, specErr := unstructured.NestedInt64(content, s.spec...)
	if !isSet {
		wanted = s.unsetReplicas
	}
	running, _, statusErr := unstructured.NestedInt64(content, s.status...)
	selector, _, _ := unstructured.NestedFieldNoCopy(content, s.selector...)
	selectorText, selectorErr := formatSelector(selector)
	if err := cmp.Or(specErr, statusErr, selectorErr); err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the object has no scale: %v", err))
	}
	selectorField := "selector"
	if s.kind != scaleKind {
		selectorField = "targetSelector"
	}

	scale, from := s.New(), parent.(metav1.Object)
	return scale, Edit(scale, func(u *unstructured.Unstructured) error {
		u.SetNamespace(from.GetNamespace())
		u.SetName(from.GetName())
		u.SetUID(from.GetUID())
		u.SetResourceVersion(from.GetResourceVersion())
		u.SetCreationTimestamp(from.GetCreationTimestamp())
		u.Object["spec"], u.Object["status"] = map[string]any{"replicas": wanted}, map[string]any{"replicas": running, selectorField: selectorText}
		return nil
	})
}

// formatSelector takes a text, a set of labels or a LabelSelector.
func formatSelector(value any) (string, error) {
	content, _ := value.(map[string]any)
	if content["matchLabels"] == nil && content["matchExpressions"] == nil {
		text, _ := value.(string)
		set, _, err := unstructured.NestedStringMap(content)
		return text + labels.Set(set).String(), err
	}
	var structured metav1.LabelSelector
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &structured); err != nil {
		return "", err
	}
	selector, err := metav1.LabelSelectorAsSelector(&structured)
	if err != nil {
		return "", err
	}
	return selector.String(), nil
}

// Change returns a copy of parent with the scale that change makes of its present one.
func (s *Scale) Change(parent runtime.Object, change func(scale runtime.Object) (runtime.Object, error)) (runtime.Object, error) {
	owners := managedfields.NewScaleHandler(parent.(metav1.Object).GetManagedFields(), s.parent, s.specByVersion)
	scale, err := s.Of(parent)
	if err != nil {
		return nil, err
	}
	entries, err := owners.ToSubresource()
	if err != nil {
		return nil, err
	}
	scale.(metav1.Object).SetManagedFields(entries)
	scale, err = change(scale)
	if err != nil {
		return nil, err
	}

	changed := scale.(metav1.Object)
	replicas := specOf(scale)[0].FieldByName("Replicas").Int()
	if replicas < 0 {
		return nil, apierrors.NewInvalid(s.kind.GroupKind(), changed.GetName(), field.ErrorList{
			field.Invalid(field.NewPath("spec", "replicas"), replicas, "must be greater than or equal to 0"),
		})
	}
	entries, err = owners.ToParent(changed.GetManagedFields())
	if err != nil {
		return nil, err
	}
	parent = parent.DeepCopyObject()
	return parent, Edit(parent, func(u *unstructured.Unstructured) error {
		u.SetManagedFields(entries)
		u.SetResourceVersion(cmp.Or(changed.GetResourceVersion(), u.GetResourceVersion()))
		return unstructured.SetNestedField(u.Object, replicas, s.spec...)
	})
}
