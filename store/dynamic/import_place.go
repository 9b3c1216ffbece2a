package dynamic

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// place gives each kind its resource.
func (im *importer) place() error {
	for _, o := range im.staged {
		if o.kind.resource.KeyPrefix != "" {
			continue
		}
		if err := im.placeKind(o.kind); err != nil {
			return o.wrap(err)
		}
	}
	return nil
}

func (im *importer) placeKind(k *stagedKind) (err error) {
	if known := im.resourcesOf(k.GroupKind); len(known) > 0 {
		k.resource, err = choose(k.String(), known)
		return cmp.Or(err, k.resource.checkPlain())
	}
	k.resource, err = im.newResource(k)
	if err != nil {
		return err
	}
	im.added[k.resource.KeyPrefix] = k.resource.description()
	im.resources = append(im.resources, k.resource)
	return nil
}

func (im *importer) resourcesOf(kind schema.GroupKind) []Resource {
	return im.matching(func(r Resource) bool { return r.groupKind() == kind })
}

// knownNames returns the names and the scope of a kind that is built in, or has a CRD.
func (im *importer) knownNames(kind schema.GroupKind) (_ metav1.APIResource, isKnown bool) {
	if names, isBuiltIn := builtins()[kind]; isBuiltIn {
		return names, true
	}
	defined, isDefined := im.defined[kind]
	return defined.APIResource, isDefined
}

func (im *importer) newResource(k *stagedKind) (Resource, error) {
	names, isKnown := im.knownNames(k.GroupKind)
	if !isKnown {
		names = namesOrGuess(k.GroupKind)
		names.Namespaced = k.namespaced
	}
	r := Resource{Group: k.Group, Version: k.version, Name: names.Name, Kind: k.Kind, ClusterScoped: !names.Namespaced}
	if err := checkResourceNames(r); err != nil {
		return r, err
	}
	r.KeyPrefix = r.defaultPrefix()
	if i := slices.IndexFunc(im.resources, func(other Resource) bool { return other.KeyPrefix == r.KeyPrefix }); i >= 0 {
		return r, badRequest("%v are of kind %q", im.resources[i], im.resources[i].Kind)
	}
	if !isKnown {
		for kind, other := range builtins() {
			if kind.Group == r.Group && other.Name == r.Name {
				return r, badRequest("%v are of kind %q", r, kind.Kind)
			}
		}
		im.warn("%s is neither built in nor defined by a CRD, so it is taken to be %v, and %s", r.Kind, r, scopeText(r))
	}
	return r, nil
}

func checkResourceNames(r Resource) error {
	if len(validation.IsDNS1123Label(r.Name)) > 0 || r.Group != "" && len(validation.IsDNS1123Subdomain(r.Group)) > 0 {
		return badRequest("its plural %.64q must be a DNS label, and its group %.64q a DNS subdomain", r.Name, r.Group)
	}
	return nil
}

func scopeText(r Resource) string {
	if r.ClusterScoped {
		return "cluster-scoped"
	}
	return "namespaced"
}
