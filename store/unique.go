package store

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/objects/secondary"
)

// checkUnique lists the holders of each unique value that a write gives to its object. As those
// lists are the transaction's, it conflicts with any other that takes such a value meanwhile.
func (c *Collection[T]) checkUnique(tx *objects.Tx, w objects.Write) error {
	if len(c.resource.UniqueFields) == 0 || w.Op.Action != mvcc.Put {
		return nil
	}
	obj := w.Object.(T)
	gained, err := c.gainedTerms(tx, w.Op.Key, obj)
	if err != nil {
		return err
	}
	for _, term := range gained {
		if term.Value == "" || term.Index >= len(c.resource.IndexedFields) || !slices.Contains(c.resource.UniqueFields, c.resource.IndexedFields[term.Index]) {
			continue
		}
		name := c.resource.IndexedFields[term.Index]
		holders, err := tx.List(c.handle, objects.Selection{
			Scope: mvcc.Scope{Key: c.joinKey(obj.GetNamespace(), "")},
			Term:  &term,
			Match: c.matcher(labels.Everything(), fields.OneTermEqualSelector(name, term.Value).Requirements()),
		}, 1)
		if err != nil {
			return err
		}
		if len(holders) > 0 {
			duplicate := field.Duplicate(field.NewPath(name), term.Value)
			duplicate.Detail = fmt.Sprintf("%q has it", holders[0].(T).GetName())
			return apierrors.NewInvalid(schema.GroupKind{Group: c.group, Kind: c.resource.Kind}, obj.GetName(), field.ErrorList{duplicate})
		}
	}
	return nil
}

// gainedTerms returns the indexed values that obj has, and the object that it replaces has not.
func (c *Collection[T]) gainedTerms(tx *objects.Tx, key string, obj T) ([]secondary.Term, error) {
	terms, err := secondary.TermsOf(obj, c.handle.Indexes)
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	current, err := tx.Read(key)
	if current == nil {
		return terms, err
	}
	replaced, err := c.handle.PrivateCopy(tx.Context(), current)
	if err != nil {
		return nil, err
	}
	before, _ := secondary.TermsOf(replaced, c.handle.Indexes) // if they are unknown, each is checked
	return slices.DeleteFunc(terms, sets.New(before...).Has), nil
}
