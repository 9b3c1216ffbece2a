package store

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/logbook/logbook/store/internal/kube/selectors"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/objects/secondary"
)

// selection turns a namespace and selectors into a range of keys, an index if one applies, and a filter.
func (c *Collection[T]) selection(namespace string, opts metav1.ListOptions) (objects.Selection, error) {
	if _, err := c.prefix(namespace); err != nil {
		return objects.Selection{}, err
	}
	byLabel, byField, err := c.parseSelectors(opts)
	if err != nil {
		return objects.Selection{}, err
	}
	s := objects.Selection{Scope: c.scope(namespace, byField), Term: c.indexedTerm(byLabel, byField)}
	if !byLabel.Empty() || !byField.Empty() {
		s.Match = c.matcher(byLabel, byField.Requirements())
	}
	return s, nil
}

// selectionOfLatest is selection for a call that can read only the latest state.
func (c *Collection[T]) selectionOfLatest(namespace string, opts metav1.ListOptions) (objects.Selection, error) {
	if opts.ResourceVersion != "" || opts.ResourceVersionMatch != "" || opts.Continue != "" {
		return objects.Selection{}, apierrors.NewBadRequest("this call reads the latest state: leave resourceVersion, resourceVersionMatch and continue empty")
	}
	return c.selection(namespace, opts)
}

func (c *Collection[T]) parseSelectors(opts metav1.ListOptions) (labels.Selector, fields.Selector, error) {
	refuse := func(format string, args ...any) (labels.Selector, fields.Selector, error) {
		return nil, nil, apierrors.NewBadRequest(fmt.Sprintf(format, args...))
	}
	if opts.ShardSelector != "" {
		return refuse("shardSelector %.64q is not supported by a collection: leave it empty", opts.ShardSelector)
	}
	byLabel, err := selectors.ParseLabels(opts.LabelSelector)
	if err != nil {
		return nil, nil, err
	}
	byField, err := selectors.ParseFields(opts.FieldSelector)
	if err != nil {
		return nil, nil, err
	}
	for _, requirement := range byField.Requirements() {
		if !c.resource.hasField(requirement.Field) {
			return refuse("field label not supported: %.256q; %s have %s", requirement.Field, c.resource.Name, c.resource.fieldNames())
		}
	}
	return byLabel, byField, nil
}

// scope narrows by name and namespace, which can be told from the key alone.
func (c *Collection[T]) scope(namespace string, byField fields.Selector) mvcc.Scope {
	if namespace == "" && !c.resource.ClusterScoped {
		namespace, _ = byField.RequiresExactMatch(namespaceField)
	}
	name, _ := byField.RequiresExactMatch(nameField)
	if name != "" && (namespace != "" || c.resource.ClusterScoped) {
		return mvcc.Scope{Key: c.joinKey(namespace, name), Single: true}
	}
	return mvcc.Scope{Key: c.joinKey(namespace, ""), Name: name}
}

// indexedTerm picks the first index of which the selectors require one value.
func (c *Collection[T]) indexedTerm(byLabel labels.Selector, byField fields.Selector) *secondary.Term {
	for i, name := range c.resource.IndexedFields {
		if value, ok := byField.RequiresExactMatch(name); ok {
			return &secondary.Term{Index: i, Value: value}
		}
	}
	for i, key := range c.resource.IndexedLabels {
		if value, ok := byLabel.RequiresExactMatch(key); ok {
			return &secondary.Term{Index: len(c.resource.IndexedFields) + i, Value: value}
		}
	}
	return nil
}

// matcher reads only the fields that are asked about, and builds no field set.
func (c *Collection[T]) matcher(byLabel labels.Selector, byField fields.Requirements) func(runtime.Object) bool {
	return func(untyped runtime.Object) bool {
		obj := untyped.(T)
		for _, requirement := range byField {
			equal := c.resource.fieldEquals(obj, requirement.Field, requirement.Value)
			if equal == (requirement.Operator == selection.NotEquals) {
				return false
			}
		}
		return byLabel.Empty() || byLabel.Matches(labels.Set(obj.GetLabels()))
	}
}
