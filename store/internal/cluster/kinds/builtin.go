package kinds

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store/internal/kube/builtin"
)

// Set indexes kinds by resource and by kind.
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
var Builtin = sync.OnceValue(func() Set {
	var all []*Kind
	for _, resource := range builtin.Resources(Scheme()) {
		all = append(all, describeClient(resource))
	}
	return NewSet(all)
})

func kindOf(pointer reflect.Type) schema.GroupVersionKind {
	return builtin.KindOf(Scheme(), pointer)
}

// describeClient reads a kind's verbs and subresources from the methods of its client.
func describeClient(resource builtin.Resource) *Kind {
	client, k := resource.Client, &Kind{APIResource: resource.APIResource}
	k.StoredAs = k.Resource() // each version has its own objects, as we cannot convert between them
	k.Verbs = slices.DeleteFunc(slices.Clone(allVerbs), func(verb string) bool {
		for method := range client.Methods() {
			if strings.EqualFold(method.Name, verb) {
				return false
			}
		}
		return k.Name != "services" // whose client lacks DeleteCollection
	})
	for method := range client.Methods() {
		if subresource, ok := subresourceOf(method, k.GroupVersionKind()); ok {
			subresource.Namespaced = k.Namespaced
			k.Subresources = append(k.Subresources, subresource)
		}
	}
	t := traitsOf(k)
	k.Categories = strings.Fields(t.categories)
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
