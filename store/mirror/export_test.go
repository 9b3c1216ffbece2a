package mirror

import (
	"context"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
)

// InterceptCommits runs each transaction of m through around. Call it before Follow.
func InterceptCommits[T codec.Object](m *Mirror[T], around func(commit func() error) error) {
	m.target = intercepted[T]{m.target, around}
}

type intercepted[T codec.Object] struct {
	target[T]
	around func(commit func() error) error
}

func (i intercepted[T]) transact(ctx context.Context, source string, fn func(*store.Tx, writer[T]) error) error {
	return i.around(func() error { return i.target.transact(ctx, source, fn) })
}
