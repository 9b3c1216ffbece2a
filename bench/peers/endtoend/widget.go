package main

import (
	"context"
	"fmt"
	"time"

	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
)

const perNamespace = 100

var widgets = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}

func namespaceOf(i int) string {
	return fmt.Sprint("team-", i/perNamespace)
}

// widget returns a generated object that takes about 3 kB as JSON.
func widget(i int) *unstructured.Unstructured {
	var settings []any
	for n := range 30 {
		settings = append(settings, map[string]any{"name": fmt.Sprintf("CHECKOUT_SETTING_%02d", n), "value": "https://inventory.shop.example.com:8443/v2"})
	}
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": widgets.GroupVersion().String(), "kind": "Widget",
		"metadata": map[string]any{"namespace": namespaceOf(i), "name": fmt.Sprint("widget-", i), "labels": map[string]any{"app": "checkout"}},
		"spec":     map[string]any{"updates": int64(0), "settings": settings},
	}}
}

func updatesOf(w *unstructured.Unstructured) int64 {
	updates, _, _ := unstructured.NestedInt64(w.Object, "spec", "updates") // a wrong count fails the run
	return updates
}

// installWidgets creates the CRD, as soon as the server answers.
func installWidgets(ctx context.Context, config *rest.Config) error {
	type properties = map[string]crdv1.JSONSchemaProps
	setting := crdv1.JSONSchemaProps{Type: "object", Properties: properties{"name": {Type: "string"}, "value": {Type: "string"}}}
	spec := crdv1.JSONSchemaProps{Type: "object", Properties: properties{
		"updates": {Type: "integer"}, "settings": {Type: "array", Items: &crdv1.JSONSchemaPropsOrArray{Schema: &setting}},
	}}
	crd := &crdv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: widgets.GroupResource().String()},
		Spec: crdv1.CustomResourceDefinitionSpec{
			Group: widgets.Group, Scope: crdv1.NamespaceScoped, Names: crdv1.CustomResourceDefinitionNames{Plural: widgets.Resource, Kind: "Widget"},
			Versions: []crdv1.CustomResourceDefinitionVersion{{
				Name: widgets.Version, Served: true, Storage: true,
				Schema: &crdv1.CustomResourceValidation{OpenAPIV3Schema: &crdv1.JSONSchemaProps{Type: "object", Properties: properties{"spec": spec}}},
			}},
		},
	}
	client, err := crdclient.NewForConfig(config)
	if err != nil {
		return err
	}
	return retry(ctx, "the CRD to be created", func() error {
		_, err := client.CustomResourceDefinitions().Create(ctx, crd, metav1.CreateOptions{})
		return err
	})
}

func retry(ctx context.Context, what string, try func() error) error {
	const timeout = time.Minute
	var last error
	err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, timeout, true, func(context.Context) (bool, error) {
		last = try()
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waited for %s: %w", what, last)
	}
	return nil
}
