package mirror

import (
	"context"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
)

// mode is a kind of mirror. It is stored, as each kind names objects in its own way.
type mode string

const (
	plainMode   mode = "mirror"
	archiveMode mode = "archive"
	eventsMode  mode = "event archive"
)

// target is where the kinds of mirror differ: what a source's changes do to the store.
type target[T codec.Object] interface {
	// transact runs fn in a transaction, perhaps many times.
	transact(ctx context.Context, source string, fn func(*store.Tx, writer[T]) error) error
	// present returns the objects that the source has, as far as the store knows.
	present(ctx context.Context, source string) ([]ref, error)
}

// writer stages the changes of one source, each name at most once.
type writer[T codec.Object] interface {
	// put names obj, which is the writer's to alter, and stores it if it has changed.
	put(r ref, obj T) error
	// remove records that the source no longer has the object.
	remove(r ref) error
	// has reports whether that version of the object is the last that was put.
	has(r ref, version string) (bool, error)
}
