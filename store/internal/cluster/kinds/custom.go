package kinds

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"reflect"
	"slices"
	"sync"

	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"

	"github.com/logbook/logbook/store/internal/kube/builtin"
)

// Definition is the kinds of one CRD, the stored version first.
type Definition struct {
	Name  string
	CRD   *crdv1.CustomResourceDefinition // with only its name, its spec and its accepted names
	Kinds []*Kind
}

// definitions saves each test of a suite from compiling the same CRDs again.
var definitions = lru.New(1024)

// Define returns what a valid, defaulted CRD serves. Equal arguments give the same
// pointer, for as long as they are remembered.
func Define(spec *crdv1.CustomResourceDefinitionSpec, conversion Conversion) (*Definition, error) {
	encoded, err := spec.Marshal()
	if err != nil {
		return nil, err
	}
	conversion, converts := conversion.neededFor(spec)
	key := sha256.Sum256(append(encoded, conversion.identity()...))
	if known, ok := definitions.Get(key); ok {
		return known.(*Definition), nil
	}

	crd := &crdv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: spec.Names.Plural + "." + spec.Group}, Spec: *spec.DeepCopy()}
	crd.Status.AcceptedNames = crd.Spec.Names
	compiled := sync.OnceValues(func() (*compiledCRD, error) { return compile(crd, conversion, converts) })
	d := &Definition{Name: crd.Name, CRD: crd}
	for _, v := range crd.Spec.Versions {
		k := describeVersion(crd, v)
		k.Rules = sync.OnceValues(func() (*Rules, error) {
			c, err := compiled()
			if err != nil {
				return nil, err
			}
			return c.rules(k, v)
		})
		if v.Storage {
			d.Kinds = slices.Insert(d.Kinds, 0, k)
		} else if v.Served {
			d.Kinds = append(d.Kinds, k)
		}
	}
	definitions.Add(key, d)
	return d, nil
}

func describeVersion(crd *crdv1.CustomResourceDefinition, v crdv1.CustomResourceDefinitionVersion) *Kind {
	names := crd.Spec.Names
	k := &Kind{Custom: true, Unserved: !v.Served, APIResource: metav1.APIResource{
		Group: crd.Spec.Group, Version: v.Name, Kind: names.Kind, Name: names.Plural, SingularName: names.Singular,
		Namespaced: crd.Spec.Scope == crdv1.NamespaceScoped, ShortNames: names.ShortNames, Categories: names.Categories, Verbs: allVerbs,
	}}
	k.StoredAs = schema.GroupVersionResource{Group: k.Group, Resource: k.Name}
	if v.Deprecated {
		k.Warning = ptr.Deref(v.DeprecationWarning, deprecationWarning(crd, v.Name))
	}
	add := func(name string, kind schema.GroupVersionKind) {
		k.Subresources = append(k.Subresources, metav1.APIResource{
			Name: name, Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Namespaced: k.Namespaced, Verbs: updateVerbs,
		})
	}
	if v.Subresources != nil && v.Subresources.Status != nil {
		add("status", k.GroupVersionKind())
	}
	if v.Subresources != nil && v.Subresources.Scale != nil {
		add("scale", scaleKind)
	}
	return k
}

// deprecationWarning has the form of kube-apiserver's, which names the best of the later versions.
func deprecationWarning(crd *crdv1.CustomResourceDefinition, deprecated string) string {
	describe := func(version string) string { return crd.Spec.Group + "/" + version + " " + crd.Spec.Names.Kind }
	best := deprecated
	for _, v := range crd.Spec.Versions {
		if v.Served && !v.Deprecated && version.CompareKubeAwareVersionStrings(best, v.Name) < 0 {
			best = v.Name
		}
	}
	if best == deprecated {
		return describe(deprecated) + " is deprecated"
	}
	return describe(deprecated) + " is deprecated; use " + describe(best)
}

// Imply returns a definition for each kind of object in the schemes that is not built in.
// It has no schema, a guessed plural, and a status subresource if the Go type has a Status.
func Imply(schemes []*runtime.Scheme, clusterScoped []schema.GroupKind) (implied []*Definition, err error) {
	versions := map[schema.GroupKind][]crdv1.CustomResourceDefinitionVersion{}
	goTypes := map[schema.GroupVersionKind]reflect.Type{}
	for _, s := range schemes {
		maps.Copy(goTypes, s.AllKnownTypes())
	}
	for kind, goType := range goTypes {
		if Scheme().Recognizes(kind) || kind.Version == runtime.APIVersionInternal || kind.Group == "" || kind.Group == metav1.GroupName || kind.Group == crdv1.GroupName ||
			!reflect.PointerTo(goType).Implements(reflect.TypeFor[metav1.Object]()) {
			continue
		}
		v := crdv1.CustomResourceDefinitionVersion{Name: kind.Version, Served: true, Schema: &crdv1.CustomResourceValidation{
			OpenAPIV3Schema: &crdv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
		}}
		if _, hasStatus := goType.FieldByName("Status"); hasStatus {
			v.Subresources = &crdv1.CustomResourceSubresources{Status: &crdv1.CustomResourceSubresourceStatus{}}
		}
		versions[kind.GroupKind()] = append(versions[kind.GroupKind()], v)
	}
	for _, kind := range slices.SortedFunc(maps.Keys(versions), func(a, b schema.GroupKind) int { return cmp.Compare(a.String(), b.String()) }) {
		d, err := Define(impliedSpec(kind, versions[kind], slices.Contains(clusterScoped, kind)), Conversion{Schemes: schemes})
		if err != nil {
			return nil, err
		}
		implied = append(implied, d)
	}
	return implied, nil
}

func impliedSpec(kind schema.GroupKind, versions []crdv1.CustomResourceDefinitionVersion, clusterScoped bool) *crdv1.CustomResourceDefinitionSpec {
	slices.SortFunc(versions, func(a, b crdv1.CustomResourceDefinitionVersion) int {
		return version.CompareKubeAwareVersionStrings(b.Name, a.Name)
	})
	versions[0].Storage = true
	spec := &crdv1.CustomResourceDefinitionSpec{
		Group: kind.Group, Scope: crdv1.NamespaceScoped, Versions: versions,
		Names: crdv1.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: builtin.GuessPlural(kind.Kind)},
	}
	spec.Conversion = &crdv1.CustomResourceConversion{Strategy: crdv1.WebhookConverter} // for which the schemes stand in
	if clusterScoped {
		spec.Scope = crdv1.ClusterScoped
	}
	crdv1.SetDefaults_CustomResourceDefinitionSpec(spec)
	return spec
}
