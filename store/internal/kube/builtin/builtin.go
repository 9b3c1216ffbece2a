// Package builtin knows the names and the scope of Kubernetes' own kinds: those
// of client-go, and CustomResourceDefinition.
package builtin

import (
	"reflect"
	"slices"
	"strings"

	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
)

// NewScheme returns a scheme of the built-in kinds. It is not client-go's own,
// which programs add to.
func NewScheme() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(clientscheme.AddToScheme(s))
	utilruntime.Must(crdv1.AddToScheme(s))
	return s
}

// Resource is one version of a built-in resource.
type Resource struct {
	// APIResource has the names, the group and version, and the scope.
	metav1.APIResource
	// Client is its typed client, such as PodInterface.
	Client reflect.Type
}

// APIService is the one resource of kube-apiserver that client-go has no type for.
var APIService = metav1.APIResource{
	Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService", Name: "apiservices", SingularName: "apiservice",
}

// Resources returns all the built-in resources but [APIService]. The scheme is from [NewScheme].
//
// A scheme does not tell a kind's plural or scope, but a method such as
// Pods(namespace string) PodInterface does. So a new client-go brings its kinds with it.
func Resources(scheme *runtime.Scheme) (all []Resource) {
	groups := []reflect.Type{reflect.TypeFor[crdclient.ApiextensionsV1Interface]()}
	for group := range reflect.TypeFor[kubernetes.Interface]().Methods() {
		if group.Name != "Discovery" {
			groups = append(groups, group.Type.Out(0))
		}
	}
	for _, group := range groups {
		for getter := range group.Methods() {
			client := getter.Type.Out(0)
			create, isResource := client.MethodByName("Create")
			if !isResource {
				continue
			}
			kind, plural := KindOf(scheme, create.Type.Out(0)), strings.ToLower(getter.Name)
			all = append(all, Resource{Client: client, APIResource: metav1.APIResource{
				Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Namespaced: getter.Type.NumIn() == 1,
				Name: plural, SingularName: strings.ToLower(kind.Kind), ShortNames: slices.Clone(shortNames[plural]),
			}})
		}
	}
	return all
}

// KindOf returns the kind of a type that a typed client takes or returns.
func KindOf(scheme *runtime.Scheme, pointer reflect.Type) schema.GroupVersionKind {
	kinds, _, _ := scheme.ObjectKinds(reflect.New(pointer.Elem()).Interface().(runtime.Object)) // the scheme has its client's types
	return kinds[0]
}
