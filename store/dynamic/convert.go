package dynamic

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store/series"
)

func asUnstructured(typed runtime.Object, kind schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return nil, err
	}
	obj := &unstructured.Unstructured{Object: content}
	obj.SetGroupVersionKind(kind)
	return obj, nil
}

// isOldDefinition reports whether obj is a CRD in the version that apiservers
// still store, and no longer serve.
func isOldDefinition(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind() == definitionKind.WithVersion("v1beta1")
}

func asV1Definition(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	var (
		old     crdv1beta1.CustomResourceDefinition
		hub     apiextensions.CustomResourceDefinition
		current crdv1.CustomResourceDefinition
	)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &old); err != nil {
		return nil, err
	}
	scheme().Default(&old)
	if err := scheme().Convert(&old, &hub, nil); err != nil {
		return nil, err
	}
	if err := scheme().Convert(&hub, &current, nil); err != nil {
		return nil, err
	}
	return asUnstructured(&current, definitionKind.WithVersion("v1"))
}

// asCoreEvent takes either version of events.k8s.io, as they have the same fields.
func asCoreEvent(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	var event eventsv1.Event
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &event); err != nil {
		return nil, fmt.Errorf("it cannot be converted to core/v1: %w", err)
	}
	return asUnstructured(series.ToCore(&event), corev1.SchemeGroupVersion.WithKind("Event"))
}
