// Package ordered is a sorted set. It is the only user of google/btree, which
// is archived, so replacing that library means rewriting this file alone.
package ordered

import (
	"iter"

	"github.com/google/btree"
)

// Set holds items in order. Reads may run together; a write must run alone.
type Set[T any] struct {
	tree *btree.BTreeG[T]
}

// NewSet returns an empty set in which less orders and identifies the items.
func NewSet[T any](less func(a, b T) bool) Set[T] {
	const degree = 32
	return Set[T]{btree.NewG(degree, less)}
}

// Put adds item, in place of any equal one.
func (s Set[T]) Put(item T) {
	s.tree.ReplaceOrInsert(item)
}

// Get returns the item that equals like.
func (s Set[T]) Get(like T) (T, bool) {
	return s.tree.Get(like)
}

// Delete removes and returns the item that equals like.
func (s Set[T]) Delete(like T) (T, bool) {
	return s.tree.Delete(like)
}

// Min returns the least item.
func (s Set[T]) Min() (T, bool) {
	return s.tree.Min()
}

// Len returns the number of items.
func (s Set[T]) Len() int {
	return s.tree.Len()
}

// All yields every item, in order.
func (s Set[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) { s.tree.Ascend(yield) }
}

// From yields the items that are not less than start, in order.
func (s Set[T]) From(start T) iter.Seq[T] {
	return func(yield func(T) bool) { s.tree.AscendGreaterOrEqual(start, yield) }
}

// Clone returns a copy at no cost, as the two share what neither has changed. It counts as a write.
func (s Set[T]) Clone() Set[T] {
	return Set[T]{s.tree.Clone()}
}
