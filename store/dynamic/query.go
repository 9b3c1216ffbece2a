package dynamic

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/kube/selectors"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// Query picks objects. Whatever is left empty picks all.
type Query struct {
	// Resources are names that [Find] takes, or categories such as "all". It is an
	// error if one is encrypted.
	Resources []string
	// Namespace does not apply to the cluster-scoped resources that are named,
	// and leaves out those that are not.
	Namespace string
	Name      string

	LabelSelector string
	// FieldSelector takes the fields that kube-apiserver does, with their meaning
	// there, and any other by its path, as in "spec.replicas=2". Such a field, when
	// absent, equals "" and the zero of its type. It is a 400 if none of the
	// resources has the field.
	FieldSelector string

	// At is the version of the database to read. The default is the newest.
	At string
}

// search is a query that has been checked against a database.
type search struct {
	*database
	parts   []part
	at      int64
	byLabel labels.Selector
}

// part is what a search covers of one resource.
type part struct {
	Resource
	scope mvcc.Scope
	terms []fieldTerm
}

func (q Query) prepare(ctx context.Context, v View) (*search, error) {
	d, err := v.inspect(ctx)
	if err != nil {
		return nil, err
	}
	byLabel, err := selectors.ParseLabels(q.LabelSelector)
	if err != nil {
		return nil, err
	}
	byField, err := selectors.ParseFields(q.FieldSelector)
	if err != nil {
		return nil, err
	}
	s := &search{database: d, byLabel: byLabel}
	s.at, err = s.revision(q.At, d.state.Head)
	if err != nil {
		return nil, err
	}

	resources, err := q.resources(ctx, d)
	if err != nil {
		return nil, err
	}
	for _, r := range resources {
		if err := d.trustOnlyStoredEncryption(ctx, &r); err != nil {
			return nil, err
		}
		scope, err := q.scope(r)
		if err != nil {
			return nil, err
		}
		s.parts = append(s.parts, part{Resource: r, scope: scope})
	}
	for _, required := range byField.Requirements() {
		if err := s.addFieldTerm(ctx, required); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (q Query) resources(ctx context.Context, d *database) (named []Resource, err error) {
	if len(q.Resources) == 0 {
		all := d.matching(func(r Resource) bool { return q.Namespace == "" || !r.ClusterScoped })
		return all, d.warnOfSecondHomes(ctx, all)
	}
	for _, name := range q.Resources {
		found, err := d.findAll(ctx, name)
		if err != nil {
			return nil, err
		}
		named = append(named, filter(found, func(r Resource) bool { return !slices.Contains(named, r) })...)
	}
	return named, nil
}

func (q Query) scope(r Resource) (mvcc.Scope, error) {
	if problem := catalogue.NameProblem(q.Name); problem != "" && q.Name != "" {
		return mvcc.Scope{}, badRequest("invalid name %.64q: %s", q.Name, problem)
	}
	if r.ClusterScoped {
		q.Namespace = ""
	}
	switch problem := r.description().NamespaceProblem(q.Namespace); {
	case problem != "" && q.Namespace != "":
		return mvcc.Scope{}, badRequest("invalid namespace %.64q: %s", q.Namespace, problem)
	case problem == "" && q.Name != "":
		return mvcc.Scope{Key: r.key(q.Namespace, q.Name), Single: true}, r.checkPlain()
	}
	return mvcc.Scope{Key: r.key(q.Namespace, ""), Name: q.Name}, r.checkPlain()
}

// revision parses a version that the database must be able to serve.
func (d *database) revision(version string, otherwise int64) (int64, error) {
	parsed, err := rv.Parse(version)
	switch rev, state := parsed.Revision(), d.state; {
	case err != nil:
		return 0, err
	case parsed.IsZero():
		return otherwise, nil
	case rev < state.Floor:
		return 0, errs.Expired(rev, state.Floor)
	case rev > state.Head:
		return 0, errs.TooNew(rev, state.Head)
	default:
		return rev, nil
	}
}

func (s *search) selects(p part, obj *unstructured.Unstructured) bool {
	for _, term := range p.terms {
		if !term.matches(obj) {
			return false
		}
	}
	return s.byLabel.Empty() || s.byLabel.Matches(labels.Set(obj.GetLabels()))
}

func badRequest(format string, args ...any) error {
	return apierrors.NewBadRequest(fmt.Sprintf(format, args...))
}
