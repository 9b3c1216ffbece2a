package apistorage

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/objects/secondary"
)

// indexesOf makes one set of indexes of a registry's triggers, which the cacher
// uses for watches, and its indexers, which it uses for lists. Here each serves both.
func indexesOf(triggers storage.IndexerFuncs, indexers *cache.Indexers) (names []string, indexes []secondary.Index) {
	byName := map[string]secondary.Index{}
	if indexers != nil {
		for name, valuesOf := range *indexers {
			if valuesOf != nil {
				byName[name] = singleValued(valuesOf)
			}
		}
	}
	for field, valueOf := range triggers {
		if valueOf != nil {
			byName[storage.FieldIndex(field)] = func(obj runtime.Object) ([]string, error) { return []string{valueOf(obj)}, nil }
		}
	}
	delete(byName, storage.FieldIndex("metadata.namespace")) // the key has it

	names = slices.Sorted(maps.Keys(byName))
	for _, name := range names {
		indexes = append(indexes, byName[name])
	}
	return names, indexes
}

// singleValued fails for an object with several values, of which a selector's field can have only one. That only makes lists read it.
func singleValued(valuesOf cache.IndexFunc) secondary.Index {
	return func(obj runtime.Object) ([]string, error) {
		values, err := valuesOf(obj)
		if err == nil && len(values) > 1 {
			return nil, fmt.Errorf("the index has %d values for one object", len(values))
		}
		return values, err
	}
}

func (s *resourceStorage) selection(key string, opts storage.ListOptions) objects.Selection {
	selection := objects.Selection{Scope: mvcc.Scope{Key: key, Single: !opts.Recursive}}
	predicate := opts.Predicate
	if predicate.Empty() {
		return selection
	}
	if predicate.Label == nil {
		predicate.Label = labels.Everything()
	}
	if predicate.Field == nil {
		predicate.Field = fields.Everything()
	}
	if predicate.GetAttrs == nil {
		predicate.GetAttrs = s.attributes
	}
	selection.Term = s.term(predicate)
	selection.Match = func(obj runtime.Object) bool {
		matches, err := predicate.Matches(obj)
		return matches && err == nil
	}
	return selection
}

// term picks the first index that the predicate both allows and wants one value of.
func (s *resourceStorage) term(predicate storage.SelectionPredicate) *secondary.Term {
	for _, field := range predicate.IndexFields {
		value, exact := predicate.Field.RequiresExactMatch(field)
		if i := slices.Index(s.indexNames, storage.FieldIndex(field)); exact && i >= 0 {
			return &secondary.Term{Index: i, Value: value}
		}
	}
	for _, label := range predicate.IndexLabels {
		value, exact := predicate.Label.RequiresExactMatch(label)
		if i := slices.Index(s.indexNames, storage.LabelIndex(label)); exact && i >= 0 {
			return &secondary.Term{Index: i, Value: value}
		}
	}
	return nil
}
