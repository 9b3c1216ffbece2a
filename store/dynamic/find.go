package dynamic

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store"
)

// Find returns the resource that has a name, in any case: its plural, singular,
// kind or short name, alone or with ".group" or ".version.group", or its key
// prefix. It is a 404 if there is none.
//
// If several have the name, the core group goes first, and then the default key
// prefix. If that leaves several it is a 400.
func Find(ctx context.Context, db *store.DB, name string) (Resource, error) {
	d, err := inspect(ctx, db)
	if err != nil {
		return Resource{}, err
	}
	r, err := d.find(ctx, name)
	if err != nil {
		return r, err
	}
	err = d.measure(ctx, &r)
	return r, err
}

// NamesOf returns, in lower case, what kubectl calls a kind: its plural, singular
// and short names. The plural of a kind that is not built in is a guess.
func NamesOf(kind schema.GroupKind) []string {
	return namesIn(namesOrGuess(kind))
}

func namesIn(r metav1.APIResource) []string {
	return append([]string{r.Name, r.SingularName}, r.ShortNames...)
}

func (d *database) find(ctx context.Context, name string) (Resource, error) {
	matches := d.matching(func(r Resource) bool {
		return r.KeyPrefix == name || r.answersTo(name, []string{r.Name, strings.ToLower(r.Kind)})
	})
	if len(matches) == 0 {
		defined, err := d.definitions(ctx)
		if err != nil {
			return Resource{}, err
		}
		matches = d.matching(func(r Resource) bool {
			if definition, ok := defined[r.groupKind()]; ok {
				return r.answersTo(name, namesIn(definition.APIResource))
			}
			return r.answersTo(name, NamesOf(r.groupKind()))
		})
	}
	if len(matches) == 0 {
		return Resource{}, d.noResource(name)
	}
	return choose(name, matches)
}

func (d *database) matching(match func(Resource) bool) []Resource {
	return filter(d.resources, match)
}

func filter(resources []Resource, keep func(Resource) bool) []Resource {
	return slices.DeleteFunc(slices.Clone(resources), func(r Resource) bool { return !keep(r) })
}

func (r Resource) answersTo(name string, names []string) bool {
	bare, qualifier, qualified := strings.Cut(strings.ToLower(name), ".")
	version, group, _ := strings.Cut(qualifier, ".")
	versionFits := version == r.Version || r.Version == "" && isVersion(version)
	return slices.Contains(names, bare) && (!qualified || qualifier == r.Group || versionFits && group == r.Group)
}

func isVersion(s string) bool {
	return len(s) > 1 && s[0] == 'v' && '1' <= s[1] && s[1] <= '9'
}

// choose picks one of the resources that have a name.
func choose(name string, matches []Resource) (Resource, error) {
	for _, isPreferred := range []func(Resource) bool{
		func(r Resource) bool { return r.Group == "" },
		func(r Resource) bool { return r.KeyPrefix == r.defaultPrefix() },
	} {
		if preferred := filter(matches, isPreferred); len(preferred) > 0 {
			matches = preferred
		}
	}
	if len(matches) == 1 {
		return matches[0], nil
	}
	var choices []string
	for _, r := range matches {
		choices = append(choices, fmt.Sprintf("%v at %s", r, r.KeyPrefix))
	}
	return Resource{}, apierrors.NewBadRequest(fmt.Sprintf("%q is ambiguous: the database has %s", name, strings.Join(choices, " and ")))
}

func (d *database) noResource(name string) error {
	names := []string{"none at all"}
	for i, r := range d.resources {
		names = append(names[:i], r.String())
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound,
		Message: fmt.Sprintf("the database has no resource %q; it has %s", name, strings.Join(names, ", ")),
	}}
}
