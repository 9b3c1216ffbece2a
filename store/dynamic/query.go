package dynamic

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// Query picks objects. Whatever is left empty picks all.
type Query struct {
	// Resources are names that [Find] takes. It is an error if one is encrypted.
	Resources []string
	// Namespace does not apply to the cluster-scoped resources that are named,
	// and leaves out those that are not.
	Namespace string
	Name      string

	LabelSelector string
	// FieldSelector can name any field by its path, as in "spec.nodeName=n1". An
	// absent field equals "", "0" and "false".
	FieldSelector string

	// At is the version of the database to read. The default is the newest.
	At string
}

// search is a query that has been checked against a database.
type search struct {
	records objects.Records
	parts   []part
	at      int64
	byLabel labels.Selector
	byField fields.Requirements
}

// part is what a search covers of one resource.
type part struct {
	Resource
	scope mvcc.Scope
}

func (q Query) prepare(ctx context.Context, db *store.DB) (*search, error) {
	d, err := inspect(ctx, db)
	if err != nil {
		return nil, err
	}
	s := &search{records: d.records}
	if s.at, err = s.revision(q.At, d.records.State().Head); err != nil {
		return nil, err
	}
	if s.byLabel, err = labels.Parse(q.LabelSelector); err != nil {
		return nil, badRequest("invalid label selector %q: %v", q.LabelSelector, err)
	}
	byField, err := fields.ParseSelector(q.FieldSelector)
	if err != nil {
		return nil, badRequest("invalid field selector %q: write each term as field=value or field!=value", q.FieldSelector)
	}
	s.byField = byField.Requirements()

	resources, err := q.resources(ctx, d)
	if err != nil {
		return nil, err
	}
	for _, r := range resources {
		scope, err := q.scope(r)
		if err != nil {
			return nil, err
		}
		s.parts = append(s.parts, part{r, scope})
	}
	return s, nil
}

func (q Query) resources(ctx context.Context, d *database) (named []Resource, err error) {
	if len(q.Resources) == 0 {
		return d.matching(func(r Resource) bool { return q.Namespace == "" || !r.ClusterScoped }), nil
	}
	for _, name := range q.Resources {
		r, err := d.find(ctx, name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(named, r) {
			named = append(named, r)
		}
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
func (s *search) revision(version string, otherwise int64) (int64, error) {
	parsed, err := rv.Parse(version)
	switch rev, state := parsed.Revision(), s.records.State(); {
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

func (s *search) selects(obj *unstructured.Unstructured) bool {
	for _, term := range s.byField {
		if hasField(obj, term.Field, term.Value) == (term.Operator == selection.NotEquals) {
			return false
		}
	}
	return s.byLabel.Empty() || s.byLabel.Matches(labels.Set(obj.GetLabels()))
}

func hasField(obj *unstructured.Unstructured, path, want string) bool {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, strings.Split(path, ".")...)
	if value == nil { // typed objects leave out their zero values
		return want == "" || want == "0" || want == "false"
	}
	return fmt.Sprint(value) == want
}

func badRequest(format string, args ...any) error {
	return apierrors.NewBadRequest(fmt.Sprintf(format, args...))
}
