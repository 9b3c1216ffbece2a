// Package opaque lets a public type carry an internal value that users can
// neither see nor reach. The linter has the few files that may import it.
//
// The public type embeds a [Box] through an unexported alias. That gives it no
// exported field or method, yet [Get] and [Set] accept it.
package opaque

// Box contains a T.
type Box[T any] struct {
	content T
}

func (b *Box[T]) address() *T {
	return &b.content
}

// Boxed is a pointer to a struct that embeds a Box[T].
type Boxed[T any] interface {
	address() *T
}

// Get returns the content of b.
func Get[T any](b Boxed[T]) T {
	return *b.address()
}

// Set puts content in b.
func Set[T any](b Boxed[T], content T) {
	*b.address() = content
}
