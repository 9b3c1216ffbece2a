package kinds

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
)

// Set is some kinds, by both their names.
type Set struct {
	All        []*Kind
	ByResource map[schema.GroupVersionResource]*Kind
	ByKind     map[schema.GroupVersionKind]*Kind
}

// NewSet returns the set of the kinds.
func NewSet(kinds []*Kind) Set {
	s := Set{kinds, map[schema.GroupVersionResource]*Kind{}, map[schema.GroupVersionKind]*Kind{}}
	for _, k := range kinds {
		s.ByResource[k.Resource()], s.ByKind[k.GroupVersionKind()] = k, k
	}
	return s
}

// Builtin returns the kinds of client-go, and CustomResourceDefinition.
//
// A scheme does not tell a kind's plural, scope or subresources, but the methods
// of its typed client do. So a new client-go brings its kinds with it.
var Builtin = sync.OnceValue(func() Set {
	groups := []reflect.Type{reflect.TypeFor[crdclient.ApiextensionsV1Interface]()}
	for group := range reflect.TypeFor[kubernetes.Interface]().Methods() {
		if group.Name != "Discovery" {
			groups = append(groups, group.Type.Out(0))
		}
	}
	var all []*Kind
	for _, group := range groups {
		for getter := range group.Methods() {
			if create, isResource := getter.Type.Out(0).MethodByName("Create"); isResource {
				all = append(all, describeClient(getter, kindOf(create.Type.Out(0))))
			}
		}
	}
	return NewSet(all)
})

func kindOf(pointer reflect.Type) schema.GroupVersionKind {
	kinds, _, _ := Scheme().ObjectKinds(reflect.New(pointer.Elem()).Interface().(runtime.Object)) // the scheme has its client's types
	return kinds[0]
}

// describeClient reads a method such as Pods(namespace string) PodInterface.
func describeClient(getter reflect.Method, kind schema.GroupVersionKind) *Kind {
	client := getter.Type.Out(0)
	k := &Kind{APIResource: metav1.APIResource{
		Group: kind.Group, Version: kind.Version, Kind: kind.Kind,
		Name: strings.ToLower(getter.Name), SingularName: strings.ToLower(kind.Kind), Namespaced: getter.Type.NumIn() == 1,
	}}
	k.Verbs = slices.DeleteFunc(slices.Clone(allVerbs), func(verb string) bool {
		for method := range client.Methods() {
			if strings.EqualFold(method.Name, verb) {
				return false
			}
		}
		return k.Name != "services" // whose client lacks DeleteCollection
	})
	for method := range client.Methods() {
		if subresource, ok := subresourceOf(method, kind); ok {
			subresource.Namespaced = k.Namespaced
			k.Subresources = append(k.Subresources, subresource)
		}
	}
	t := traitsOf(k)
	k.ShortNames, k.Categories = strings.Fields(t.shortNames), strings.Fields(t.categories)
	k.Rules = sync.OnceValues(func() (*Rules, error) { return builtinRules(k, t) })
	return k
}

func subresourceOf(method reflect.Method, parent schema.GroupVersionKind) (_ metav1.APIResource, ok bool) {
	describe := func(name string, kind schema.GroupVersionKind, verbs metav1.Verbs) (metav1.APIResource, bool) {
		return metav1.APIResource{Name: name, Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Verbs: verbs}, true
	}
	switch method.Name {
	case "UpdateStatus", "UpdateScale", "UpdateApproval", "UpdateEphemeralContainers", "UpdateResize":
		return describe(strings.ToLower(strings.TrimPrefix(method.Name, "Update")), kindOf(method.Type.Out(0)), updateVerbs)
	case "Finalize":
		return describe("finalize", parent, metav1.Verbs{"update"})
	case "Bind":
		return describe("binding", corev1.SchemeGroupVersion.WithKind("Binding"), createVerbs)
	case "EvictV1":
		return describe("eviction", policyv1.SchemeGroupVersion.WithKind("Eviction"), createVerbs)
	}
	return metav1.APIResource{}, false
}
