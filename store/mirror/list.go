package mirror

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

const pageSize = 500

// list brings the store in line with one snapshot of the source, a page at a time.
//
// The snapshot is the latest, and is asked for after the position was read. So it
// is no older than anything stored, or else its first transaction is overtaken.
func (f *follower[T]) list(ctx context.Context) error {
	f.update(func(s *Status) { s.State, s.Lists = Listing, s.Lists+1 })
	opts := f.source.options()
	opts.Limit = pageSize
	p, err := f.client.list(ctx, opts)
	if err != nil {
		return err
	}
	version := p.version
	if version == "" {
		return errors.New("the source's list has no resourceVersion to watch from")
	}
	present, err := f.mirror.target.present(ctx, f.source.Name)
	if err != nil {
		return err
	}
	unseen := make(map[types.NamespacedName]ref, len(present))
	for _, r := range present {
		unseen[r.NamespacedName] = r
	}

	for {
		if err := f.storePage(ctx, p, unseen); err != nil {
			return err
		}
		if p.next == "" {
			break
		}
		if p.next == opts.Continue {
			return errors.New("the source answered a continue token with the same token")
		}
		opts.Continue = p.next
		if p, err = f.client.list(ctx, opts); err != nil {
			return err
		}
	}

	var last []change
	for _, r := range present {
		if _, gone := unseen[r.NamespacedName]; gone {
			last = append(last, change{action: remove, ref: r})
		}
	}
	return f.apply(ctx, append(last, change{resume: version}))
}

// storePage stores the items of a page, and strikes them from unseen.
func (f *follower[T]) storePage(ctx context.Context, p page, unseen map[types.NamespacedName]ref) error {
	var replaced []change
	puts := make([]change, len(p.items))
	for i, item := range p.items {
		c, err := f.mirror.putOf(item)
		if err != nil {
			return err
		}
		if old, known := unseen[c.ref.NamespacedName]; known && c.ref.uid != "" && c.ref.uid != old.uid {
			replaced = append(replaced, change{action: remove, ref: old})
		}
		delete(unseen, c.ref.NamespacedName)
		puts[i] = c
	}
	return f.apply(ctx, slices.Concat(replaced, puts))
}
