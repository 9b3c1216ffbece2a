package dynamic

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/logbook/logbook/store/internal/addon/source"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// partChange is a stored change, with the part of the search that it is in.
type partChange struct {
	mvcc.Change
	part part
}

// changeCursor reads the changes of one part.
type changeCursor struct {
	partChange // the next; at the end its Record is nil
	pull       func() (mvcc.Change, error, bool)
}

func (c *changeCursor) advance() (err error) {
	c.Change, err, _ = c.pull()
	return err
}

// merge yields the changes that all the parts have in the span, by revision.
func (d *database) merge(ctx context.Context, parts []part, span source.Span) iter.Seq2[partChange, error] {
	return endingInError(func(yield func(partChange) bool) error {
		var cursors []*changeCursor
		for _, p := range parts {
			span.Resource, span.Scope = p.KeyPrefix, p.scope
			pull, stop := iter.Pull2(d.source.Changes(ctx, span))
			defer stop()
			cursor := &changeCursor{partChange{part: p}, pull}
			if err := cursor.advance(); err != nil {
				return err
			}
			cursors = append(cursors, cursor)
		}
		for {
			cursors = slices.DeleteFunc(cursors, func(c *changeCursor) bool { return c.Record == nil })
			if len(cursors) == 0 {
				return nil
			}
			earliest := slices.MinFunc(cursors, func(a, b *changeCursor) int { return cmp.Compare(a.Rev, b.Rev) })
			if !yield(earliest.partChange) {
				return nil
			}
			if err := earliest.advance(); err != nil {
				return err
			}
		}
	})
}
