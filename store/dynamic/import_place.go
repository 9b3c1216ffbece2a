package dynamic

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// place gives each batch its resource, and returns the new ones by key prefix.
func (im *importer) place() (map[string]catalogue.Description, error) {
	added := map[string]catalogue.Description{}
	for _, it := range im.items {
		b := it.batch
		if b.resource.KeyPrefix != "" {
			continue
		}
		var err error
		if known := im.matching(func(r Resource) bool { return r.groupKind() == b.kind }); len(known) > 0 {
			b.resource, err = choose(b.kind.String(), known)
		} else if b.resource, err = im.newResource(b); err == nil {
			added[b.resource.KeyPrefix] = b.resource.description()
			im.resources = append(im.resources, b.resource)
		}
		if err == nil {
			err = b.resource.checkPlain()
		}
		if err != nil {
			return nil, it.fault(err)
		}
	}
	return added, nil
}

func (im *importer) newResource(b *batch) (Resource, error) {
	names, isKnown := builtins()[b.kind]
	if defined, isDefined := im.defined[b.kind]; isDefined && !isKnown {
		names, isKnown = defined.APIResource, true
	}
	if !isKnown {
		names = presumed(b.kind)
		names.Namespaced = b.namespaced
	}
	r := Resource{Group: b.kind.Group, Version: b.version, Name: names.Name, Kind: b.kind.Kind, ClusterScoped: !names.Namespaced}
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
// owner. Only an apiserver converts, so only a CRD vouches for another version.
func (im *importer) checkVersion(it *item) error {
	r := it.batch.resource
	if r.Version == "" || r.Version == it.version || slices.Contains(im.defined[it.batch.kind].versions, it.version) {
		return nil
	}
	return badRequest("it is of version %s, and the database keeps %v as %s: save it as that", it.version, r, r.Version)
}
