package series

import (
	"cmp"
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// candidates is the names of the stored Events, grouped by key.
type candidates struct {
	byKey    map[digest]int // the index in groups
	groups   [][]candidate
	examined int64
}

type candidate struct {
	name  types.NamespacedName
	first int64 // in Unix microseconds
}

// findCandidates needs no single snapshot, as each fold checks its Events again.
// If its snapshot is compacted, it continues on a newer one.
func (e *Events) findCandidates(ctx context.Context, c *candidates) error {
	var reached types.NamespacedName
	for opts := (metav1.ListOptions{}); ; opts.Continue = (rv.Token{Start: reached.String() + "\x00"}).String() {
		err := e.listCandidates(ctx, c, opts, &reached)
		if !apierrors.IsResourceExpired(err) || c.examined == 0 {
			return err
		}
	}
}

func (e *Events) listCandidates(ctx context.Context, c *candidates, opts metav1.ListOptions, reached *types.NamespacedName) error {
	for event, err := range e.unchecked.All(ctx, "", opts) {
		if err != nil {
			return err
		}
		key, err := e.key(event)
		if err != nil {
			return err
		}
		if event.Namespace != reached.Namespace { // a series lies within one, and the list is in their order
			c.byKey = map[digest]int{}
		}
		*reached = nameOf(event)
		if (catalogue.Description{Namespaced: true}).CheckNames(event) != nil {
			continue // an apiserver stored it under a name that a collection cannot address
		}
		first, _ := span(event)
		c.add(digestOf(sourceOf(event), event.Namespace, key), candidate{*reached, first.UnixMicro()})
	}
	return nil
}

func (c *candidates) add(key digest, s candidate) {
	i, known := c.byKey[key]
	if !known {
		i = len(c.groups)
		c.byKey[key], c.groups = i, append(c.groups, nil)
	}
	c.groups[i] = append(c.groups[i], s)
	c.examined++
}

// pair is an Event to fold, and the one to fold it into.
type pair struct {
	survivor, other *types.NamespacedName
}

func (c *candidates) pairs() (pairs []pair) {
	for _, group := range c.groups {
		slices.SortFunc(group, func(a, b candidate) int {
			return cmp.Or(cmp.Compare(a.first, b.first), strings.Compare(a.name.Name, b.name.Name))
		})
		for i := 1; i < len(group); i++ {
			pairs = append(pairs, pair{&group[0].name, &group[i].name})
		}
	}
	return pairs
}
