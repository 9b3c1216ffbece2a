package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
)

const (
	pageSize = 500
	// After maxBlocked changes of a list were blocked, its later pages add no new objects.
	maxBlocked = 100
)

// list brings the store in line with one snapshot of the source, a page at a time.
//
// The snapshot is the latest, and is asked for after the position was read. So it
// is no older than anything stored, or else its first transaction is overtaken.
func (f *follower[T]) list(ctx context.Context) error {
	f.update(func(s *Status) { s.State, s.Lists = Listing, s.Lists+1 })
	opts := f.source.options()
	if !f.unpaged {
		opts.Limit = pageSize
	}
	f.unpaged = false
	p, err := f.client.list(ctx, opts)
	if err != nil {
		return err
	}
	l, err := f.newListing(ctx)
	if err != nil {
		return err
	}
	version, usedTokens := p.version, map[string]bool{}
	for {
		if err := l.storePage(ctx, p); err != nil {
			return err
		}
		if p.next == "" {
			return l.finish(ctx, version)
		}
		if usedTokens[p.next] {
			return errors.New("the source's pages go round in a circle, with the same token again")
		}
		opts.Continue, usedTokens[p.next] = p.next, true
		p, err = f.client.list(ctx, opts)
		if err != nil {
			f.unpaged = isExpired(err) // the pages may always take longer than the source keeps a snapshot
			return err
		}
	}
}

// listing is one list in progress.
type listing[T codec.Object] struct {
	*follower[T]
	before []ref // what the store had, in order of key
	// unlisted is what no page has had so far. An archive can have several objects of one name.
	unlisted map[types.NamespacedName][]ref

	blocked      int
	firstBlocked error
}

func (f *follower[T]) newListing(ctx context.Context) (*listing[T], error) {
	before, err := f.mirror.target.present(ctx, f.source.Name)
	if err != nil {
		return nil, err
	}
	unlisted := make(map[types.NamespacedName][]ref, len(before))
	for _, r := range before {
		unlisted[r.NamespacedName] = append(unlisted[r.NamespacedName], r)
	}
	f.incomplete = false
	return &listing[T]{follower: f, before: before, unlisted: unlisted}, nil
}

// storePage stores the items of a page, after deleting the objects that they replace.
func (l *listing[T]) storePage(ctx context.Context, p page) error {
	var replaced []change
	puts := make([]change, 0, len(p.items))
	for _, item := range p.items {
		c, err := l.mirror.putOf(item)
		if err != nil {
			return err
		}
		known := l.unlisted[c.ref.NamespacedName]
		delete(l.unlisted, c.ref.NamespacedName)
		for _, old := range known {
			if c.ref.uid != "" && c.ref.uid != old.uid {
				replaced = append(replaced, change{action: remove, ref: old})
			}
		}
		if len(known) > 0 || l.blocked < maxBlocked {
			puts = append(puts, c)
		}
	}
	return l.apply(ctx, slices.Concat(replaced, puts), l.passOver)
}

// finish deletes what the source no longer has. Only a list that stored everything gives a version to watch from.
func (l *listing[T]) finish(ctx context.Context, version string) error {
	var last []change
	for _, r := range l.before {
		if l.unlisted[r.NamespacedName] != nil {
			last = append(last, change{action: remove, ref: r})
		}
	}
	if err := l.apply(ctx, last, l.passOver); err != nil {
		return err
	}
	switch {
	case l.firstBlocked != nil:
		return l.firstBlocked
	case version == "":
		return errors.New("the source's list has no resourceVersion to watch from")
	}
	return l.commit(ctx, []change{{action: advance, after: cursorAt(version)}})
}

// passOver leaves a blocked change to the next list, so that this one gets to its deletions.
func (l *listing[T]) passOver(ctx context.Context, c change, cause error) error {
	if c.action == remove && l.mirror.mode == archiveMode && errors.Is(cause, store.ErrFull) {
		return l.dropDeleted(ctx, c, cause)
	}
	l.blocked++
	l.firstBlocked = cmp.Or(l.firstBlocked, fmt.Errorf("%q: %w", c.ref.NamespacedName, cause))
	return nil
}

// dropDeleted deletes an object that a full archive has no room to mark as deleted.
func (l *listing[T]) dropDeleted(ctx context.Context, c change, cause error) error {
	if err := l.commit(ctx, []change{{action: drop, ref: c.ref}}); err != nil {
		return err
	}
	l.update(func(s *Status) { s.Skipped++ })
	l.reporter.Error("a deleted object could not be archived, and was dropped", cause, "namespace", c.ref.Namespace, "name", c.ref.Name)
	return nil
}
