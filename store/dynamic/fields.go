package dynamic

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/logbook/logbook/store/internal/kube/fieldpath"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// fieldTerm is one term of a field selector, for one resource.
type fieldTerm struct {
	fields.Requirement
	field fieldpath.Field
}

func (t fieldTerm) matches(obj *unstructured.Unstructured) bool {
	return t.field.Equals(obj.Object, t.Value) != (t.Operator == selection.NotEquals)
}

// canCompare reports whether the term makes sense of a field with the status.
func (t fieldTerm) canCompare(status fieldpath.Status) bool {
	return status == fieldpath.Scalar || status == fieldpath.Composite && t.Value == ""
}

// addFieldTerm gives the term to each resource of the search. It is an error if
// none of them has the field, as the result would then say nothing about them.
func (s *search) addFieldTerm(ctx context.Context, required fields.Requirement) error {
	answerable := len(s.parts) == 0
	terms := make([]fieldTerm, len(s.parts))
	for i := range s.parts {
		field, err := s.field(ctx, s.parts[i].Resource, required.Field)
		if err != nil {
			return err
		}
		terms[i] = fieldTerm{required, field}
		s.parts[i].terms = append(s.parts[i].terms, terms[i])
		// With no schema, a field that no object has may just be unset in them all.
		mayBeUnset := field.Status == fieldpath.Unknown && terms[i].matches(&unstructured.Unstructured{})
		answerable = answerable || mayBeUnset || terms[i].canCompare(field.Status)
	}
	if answerable {
		return nil
	}
	var names []string
	for i, p := range s.parts {
		if found, err := s.anyVersionHas(ctx, p.Resource, terms[i]); found || err != nil {
			return err
		}
		names = append(names, p.String())
	}
	return badRequest("field label not supported: %.256q is not the path of a string, number or boolean in %s", required.Field, strings.Join(names, ", "))
}

func (d *database) field(ctx context.Context, r Resource, name string) (fieldpath.Field, error) {
	if isBuiltin(r.groupKind()) {
		return fieldpath.OfBuiltin(scheme(), r.groupKind(), name), nil
	}
	crds, err := d.storedCRDs(ctx)
	return fieldpath.OfCustom(crds[r.groupKind()], name), err
}

// anyVersionHas looks in the stored objects for a field that no schema declares,
// such as one that is newer than our Go types.
func (s *search) anyVersionHas(ctx context.Context, r Resource, term fieldTerm) (bool, error) {
	for version, err := range s.keptVersions(ctx, r, mvcc.Scope{Key: r.KeyPrefix}) {
		if err != nil {
			return false, err
		}
		if obj, err := decode(version.Value); err == nil && term.canCompare(term.field.StatusIn(obj.Object)) {
			return true, nil
		}
	}
	return false, nil
}
