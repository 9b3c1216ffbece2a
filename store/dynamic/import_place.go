package dynamic

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// place gives each kind its resource.
func (im *importer) place(ctx context.Context) error {
	for _, o := range im.staged {
		if o.kind.resource.KeyPrefix != "" {
			continue
		}
		if err := im.placeKind(ctx, o.kind); err != nil {
			return o.wrap(err)
		}
	}
	return nil
}

func (im *importer) placeKind(ctx context.Context, k *stagedKind) (err error) {
	known := im.resourcesOf(k.GroupKind)
	switch root := im.options.KeyPrefix; {
	case len(known) == 0:
		k.resource, err = im.newResource(k)
		if err == nil {
			im.warnOfOtherRoot(k.resource)
			im.add(k.resource)
		}
	case root == "":
		k.resource, err = im.choose(ctx, k.String(), known)
	default:
		k.resource = prefer(known, func(r Resource) bool { return r.isAt(root) })[0]
		if !k.resource.isAt(root) {
			k.resource.KeyPrefix, k.resource.Encrypted = k.resource.prefixUnder(root), false
			err = im.checkPrefixIsFree(k.resource)
			im.add(k.resource)
		}
		err = cmp.Or(err, im.warnOfSecondHomes(ctx, im.resourcesOf(k.GroupKind)))
	}
	return cmp.Or(err, k.resource.checkPlain())
}

func (im *importer) add(r Resource) {
	im.added[r.KeyPrefix] = r.description()
	im.resources = append(im.resources, r)
}

// homeOf is where a new resource goes.
func (im *importer) homeOf(r Resource) string {
	return r.prefixUnder(cmp.Or(im.options.KeyPrefix, "/registry"))
}

// warnOfOtherRoot is for a new resource that the database's apiserver would not see.
func (im *importer) warnOfOtherRoot(r Resource) {
	if im.options.KeyPrefix != "" {
		return
	}
	for _, other := range im.resources {
		root, isUnderRoot := strings.CutSuffix(other.KeyPrefix, other.prefixUnder(""))
		if isUnderRoot && other.Group != "" && root != "/registry" {
			im.warn("%v are new, and go to %s. An apiserver with the prefix %s, under which the database has %v, looks for them at %s",
				r, r.KeyPrefix, cmp.Or(root, "/"), other, r.prefixUnder(root))
			return
		}
	}
}

func (im *importer) checkPrefixIsFree(r Resource) error {
	if i := slices.IndexFunc(im.resources, func(other Resource) bool { return other.KeyPrefix == r.KeyPrefix }); i >= 0 {
		return badRequest("%v are of kind %q", im.resources[i], im.resources[i].Kind)
	}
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
	r.KeyPrefix = im.homeOf(r)
	if err := im.checkPrefixIsFree(r); err != nil {
		return r, err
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
