package dynamic

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/kube/etcdkeys"
)

// Find returns the resource that has a name, in any case: its plural, singular,
// kind or short name, alone or with ".group" or ".version.group", or its key
// prefix. The names in a stored CRD count. It is a 404 if there is none.
//
// If several have the name, the core group goes first, then the other built-in
// kinds. Of a resource that is at several key prefixes, one that has objects goes
// first, then the default. If that leaves several it is a 400.
func Find(ctx context.Context, db *store.DB, name string) (Resource, error) {
	return ViewOf(db).Find(ctx, name)
}

// Find is the function [Find].
func (v View) Find(ctx context.Context, name string) (Resource, error) {
	d, err := v.inspect(ctx)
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

func (d *database) find(ctx context.Context, name string) (Resource, error) {
	matches := d.matching(func(r Resource) bool { return r.KeyPrefix == name })
	if len(matches) == 0 {
		matches = withName(name, d.resources, func(r Resource) []string { return []string{r.Name, strings.ToLower(r.Kind)} })
	}
	if len(matches) == 0 {
		crds, err := d.storedCRDs(ctx)
		if err != nil {
			return Resource{}, err
		}
		matches = withName(name, d.resources, func(r Resource) []string { return append(namesWith(crds, r.groupKind()), r.nameOnEtcd()) })
	}
	if len(matches) == 0 {
		return Resource{}, d.noResource(name)
	}
	return d.choose(ctx, name, matches)
}

// findAll is find for a name that may also be a category.
func (d *database) findAll(ctx context.Context, name string) ([]Resource, error) {
	r, findErr := d.find(ctx, name)
	if !apierrors.IsNotFound(findErr) {
		return []Resource{r}, findErr
	}
	members, exists, err := d.inCategory(ctx, name)
	if err == nil && !exists {
		return nil, findErr
	}
	return members, err
}

// nameOnEtcd is what kube-apiserver calls r in its keys, such as "minions", if r came from there.
func (r Resource) nameOnEtcd() string {
	if last := path.Base(r.KeyPrefix); etcdkeys.Plural(last, r.Kind) == r.Name {
		return last
	}
	return r.Name
}

func (d *database) matching(match func(Resource) bool) []Resource {
	return filter(d.resources, match)
}

func filter(resources []Resource, keep func(Resource) bool) []Resource {
	return slices.DeleteFunc(slices.Clone(resources), func(r Resource) bool { return !keep(r) })
}

// prefer keeps those that are preferred, or all if none is.
func prefer(resources []Resource, isPreferred func(Resource) bool) []Resource {
	if preferred := filter(resources, isPreferred); len(preferred) > 0 {
		return preferred
	}
	return resources
}

// choose picks one of the resources that have a name.
func (d *database) choose(ctx context.Context, name string, matches []Resource) (Resource, error) {
	matches = prefer(matches, func(r Resource) bool { return r.Group == "" })
	matches = prefer(matches, func(r Resource) bool { return isBuiltin(r.groupKind()) })
	matches, err := d.chooseHome(ctx, matches)
	if err != nil {
		return Resource{}, err
	}
	matches = prefer(matches, Resource.isAtDefault)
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
	return notFound("the database has no resource %.256q; it has %s", name, strings.Join(names, ", "))
}

func notFound(format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound, Message: fmt.Sprintf(format, args...),
	}}
}
