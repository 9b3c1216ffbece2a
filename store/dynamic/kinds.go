package dynamic

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/install"
	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store/internal/kube/builtin"
)

var (
	definitionKind = crdv1.Kind("CustomResourceDefinition")
	v1EventKind    = schema.GroupKind{Group: "events.k8s.io", Kind: "Event"}
)

var scheme = sync.OnceValue(func() *runtime.Scheme {
	s := builtin.NewScheme()
	install.Install(s) // for the v1beta1 that apiservers store CRDs as
	return s
})

var builtins = sync.OnceValue(func() map[schema.GroupKind]metav1.APIResource {
	byKind := map[schema.GroupKind]metav1.APIResource{{Group: builtin.APIService.Group, Kind: builtin.APIService.Kind}: builtin.APIService}
	for _, r := range builtin.Resources(scheme()) {
		byKind[schema.GroupKind{Group: r.Group, Kind: r.Kind}] = r.APIResource
	}
	return byKind
})

// namesOrGuess returns the names of a built-in kind, and guesses those of any other.
func namesOrGuess(kind schema.GroupKind) metav1.APIResource {
	if r, ok := builtins()[kind]; ok {
		return r
	}
	return metav1.APIResource{Name: builtin.GuessPlural(kind.Kind), SingularName: strings.ToLower(kind.Kind)}
}

// definition is what a CRD says of its kind.
type definition struct {
	metav1.APIResource
	versions []string
}

type definitions map[schema.GroupKind]definition

func (all definitions) add(obj *unstructured.Unstructured) error {
	var crd crdv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &crd); err != nil {
		return err
	}
	names := crd.Spec.Names
	if names.Plural == "" || !slices.Contains([]crdv1.ResourceScope{crdv1.NamespaceScoped, crdv1.ClusterScoped}, crd.Spec.Scope) {
		return errors.New("it needs spec.names.plural, and a spec.scope of Namespaced or Cluster")
	}
	d := definition{APIResource: metav1.APIResource{
		Name: names.Plural, SingularName: cmp.Or(names.Singular, strings.ToLower(names.Kind)), ShortNames: names.ShortNames,
		Namespaced: crd.Spec.Scope == crdv1.NamespaceScoped,
	}}
	for _, version := range crd.Spec.Versions {
		d.versions = append(d.versions, version.Name)
	}
	all[schema.GroupKind{Group: crd.Spec.Group, Kind: names.Kind}] = d
	return nil
}

// definitions returns what can be learnt from the stored CRDs. One that cannot
// be read is left out, so that it does not stand in the way of other resources.
func (d *database) definitions(ctx context.Context) (definitions, error) {
	all := definitions{}
	for _, r := range d.matching(func(r Resource) bool { return r.groupKind() == definitionKind }) {
		for stored, err := range d.scan(ctx, r) {
			if err != nil {
				return nil, err
			}
			if obj, err := decode(stored.Value); err == nil {
				_ = all.add(obj)
			}
		}
	}
	return all, nil
}
