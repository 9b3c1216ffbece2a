package dynamic

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// place gives each kind its resource, and returns the new ones by key prefix.
func (im *importer) place() (map[string]catalogue.Description, error) {
	added := map[string]catalogue.Description{}
	for _, o := range im.staged {
		k := o.kind
		if k.resource.KeyPrefix != "" {
			continue
		}
		if err := im.placeKind(k, added); err != nil {
			return nil, o.wrap(err)
		}
	}
	return added, nil
}

func (im *importer) placeKind(k *stagedKind, added map[string]catalogue.Description) (err error) {
	if known := im.matching(func(r Resource) bool { return r.groupKind() == k.GroupKind }); len(known) > 0 {
		k.resource, err = choose(k.String(), known)
		return cmp.Or(err, k.resource.checkPlain())
	}
	k.resource, err = im.newResource(k)
	if err != nil {
		return err
	}
	added[k.resource.KeyPrefix] = k.resource.description()
	im.resources = append(im.resources, k.resource)
	return nil
}

func (im *importer) newResource(k *stagedKind) (Resource, error) {
	names, isKnown := builtins()[k.GroupKind]
	if defined, isDefined := im.defined[k.GroupKind]; isDefined && !isKnown {
		names, isKnown = defined.APIResource, true
	}
	if !isKnown {
		names = namesOrGuess(k.GroupKind)
		names.Namespaced = k.namespaced
	}
	r := Resource{Group: k.Group, Version: k.version, Name: names.Name, Kind: k.Kind, ClusterScoped: !names.Namespaced}
	if len(validation.IsDNS1123Label(r.Name)) > 0 || r.Group != "" && len(validation.IsDNS1123Subdomain(r.Group)) > 0 {
		return r, badRequest("its plural %.64q must be a DNS label, and its group %.64q a DNS subdomain", r.Name, r.Group)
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
		scope := map[bool]string{false: "namespaced", true: "cluster-scoped"}[r.ClusterScoped]
		im.warn("%s is neither built in nor defined by a CRD, so it is taken to be %v, and %s", r.Kind, r, scope)
	}
	return r, nil
}

// checkVersion keeps out an object that would fail every list of the resource's
// owner. Only an apiserver converts, so another version needs a CRD that lists it.
func (im *importer) checkVersion(o *stagedObject) error {
	r := o.kind.resource
	if r.Version == "" || r.Version == o.version || slices.Contains(im.defined[o.kind.GroupKind].versions, o.version) {
		return nil
	}
	return badRequest("it is of version %s, and the database keeps %v as %s: save it as that", o.version, r, r.Version)
}
