package objects

import (
	"errors"

	"github.com/logbook/logbook/store/internal/base/opaque"
)

// The public types store.DB and store.Option are opaque boxes. Package store and
// addon/access open them with these functions, which are generic because this
// package lies below both.

// boxOf is satisfied by a pointer to B, if B is an opaque type that contains a T.
type boxOf[B, T any] interface {
	*B
	opaque.Boxed[T]
}

// Unbox returns the store in a *store.DB.
func Unbox[B any, P boxOf[B, *Store]](db P) (*Store, error) {
	if db == nil || opaque.Get(db) == nil {
		return nil, errors.New("it needs a DB from Open or OpenMemory")
	}
	return opaque.Get(db), nil
}

// Option is the content of a store.Option. The nil Option changes nothing.
type Option func(*Config) error

// Configure returns config with each store.Option applied, up to the first that fails.
func Configure[B any, P boxOf[B, Option]](config Config, options []B) (Config, error) {
	for i := range options {
		apply := opaque.Get(P(&options[i]))
		if apply == nil {
			continue
		}
		if err := apply(&config); err != nil {
			return config, err
		}
	}
	return config, nil
}
