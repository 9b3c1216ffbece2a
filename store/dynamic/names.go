package dynamic

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store/internal/kube/builtin"
)

// NamesOf returns, in lower case, what kubectl calls a kind: its plural, singular
// and short names. The plural of a kind that is not built in is a guess.
func NamesOf(kind schema.GroupKind) []string {
	r := namesOrGuess(kind)
	return append([]string{r.Name, r.SingularName}, r.ShortNames...)
}

// namesWith is NamesOf for a database that has the CRDs.
func namesWith(crds crdsByKind, kind schema.GroupKind) []string {
	crd := crds[kind]
	if crd == nil {
		return NamesOf(kind)
	}
	return append([]string{crd.Names.Plural, strings.ToLower(kind.Kind), cmp.Or(crd.Names.Singular, crd.Names.Plural)}, crd.Names.ShortNames...)
}

// withName returns the candidates that a user's name means: one of their names, alone or
// with ".group" or ".version.group". As in kubectl, the beginning of a group will do
// if no group has that whole name.
func withName(name string, candidates []Resource, namesOf func(Resource) []string) []Resource {
	bare, qualifier, qualified := strings.Cut(strings.ToLower(name), ".")
	named := filter(candidates, func(r Resource) bool { return slices.Contains(namesOf(r), bare) })
	if !qualified {
		return named
	}
	version, group, _ := strings.Cut(qualifier, ".")
	exact := filter(named, func(r Resource) bool {
		return qualifier == r.Group || group == r.Group && (version == r.Version || r.Version == "" && isVersion(version))
	})
	if len(exact) > 0 || qualifier == "" {
		return exact
	}
	return filter(named, func(r Resource) bool { return strings.HasPrefix(r.Group, qualifier) })
}

func isVersion(s string) bool {
	return len(s) > 1 && s[0] == 'v' && '1' <= s[1] && s[1] <= '9'
}

func kindsNamed(name string, kinds []schema.GroupKind, namesOf func(schema.GroupKind) []string) (named []schema.GroupKind) {
	candidates := make([]Resource, len(kinds))
	for i, kind := range kinds {
		candidates[i] = Resource{Group: kind.Group, Kind: kind.Kind}
	}
	for _, r := range withName(name, candidates, func(r Resource) []string { return namesOf(r.groupKind()) }) {
		named = append(named, r.groupKind())
	}
	return named
}

// builtinKindsNamed may return several, as some kinds have moved between groups.
func builtinKindsNamed(name string) []schema.GroupKind {
	return kindsNamed(name, slices.Collect(maps.Keys(builtins())), NamesOf)
}

// customKindsNamed looks among the stored CRDs, the stored resources and the kinds that Events mention.
func (d *database) customKindsNamed(ctx context.Context, name string, mentioned map[schema.GroupKind]bool) ([]schema.GroupKind, error) {
	crds, err := d.storedCRDs(ctx)
	if err != nil {
		return nil, err
	}
	plurals := map[schema.GroupKind][]string{}
	for _, r := range d.resources {
		plurals[r.groupKind()] = append(plurals[r.groupKind()], r.Name)
	}
	kinds := slices.Concat(slices.Collect(maps.Keys(crds)), slices.Collect(maps.Keys(plurals)), slices.Collect(maps.Keys(mentioned)))
	named := kindsNamed(name, kinds, func(kind schema.GroupKind) []string { return append(namesWith(crds, kind), plurals[kind]...) })
	if len(named) == 0 {
		return nil, notFound("no kind is called %.256q: it is not built in, no stored CRD has that name, and no Event is about one", name)
	}
	return named, nil
}

// inCategory returns the resources of a category such as "all", and whether there is such a category.
func (d *database) inCategory(ctx context.Context, category string) (_ []Resource, exists bool, err error) {
	crds, err := d.storedCRDs(ctx)
	if err != nil {
		return nil, false, err
	}
	plurals, custom := builtin.PluralsIn(category), map[schema.GroupKind]bool{}
	for kind, crd := range crds {
		if slices.Contains(crd.Names.Categories, category) {
			custom[kind] = true
		}
	}
	members := d.matching(func(r Resource) bool {
		return custom[r.groupKind()] || (isBuiltin(r.groupKind()) || r.Group == "apiregistration.k8s.io") && slices.Contains(plurals, r.Name)
	})
	return members, len(plurals)+len(custom) > 0, nil
}
