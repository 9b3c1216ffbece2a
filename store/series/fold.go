package series

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/logbook/logbook/rv"
)

// One transaction opens about this much at most, so that no writer waits long for it.
const (
	batchEvents = 128
	batchBytes  = 2 << 20
)

// FoldReport says what a fold did.
type FoldReport struct {
	// Examined is the number of Events that it looked at.
	Examined int64
	// Folded is the number that it deleted, having added their counts to others.
	Folded int64
	// Bytes is about their encoded size.
	Bytes int64
}

// Fold merges the Events of each namespace that have the same key into the
// earliest of them, which gets the sum of their counts and the latest of their
// times. Watchers see it MODIFIED and the others DELETED. A second fold changes
// nothing. After an error, what the report says has still been done.
//
// Each name's own count is remembered for as long as the survivor lives. So a
// reporter that goes on patching or recreates its name is counted once: at once
// if it writes through a sink, and otherwise by the next fold.
func (e *Events) Fold(ctx context.Context) (report FoldReport, err error) {
	if err := e.engine.Writable(ctx); err != nil {
		return report, err
	}
	select {
	case e.folding <- struct{}{}:
		defer func() { <-e.folding }()
	case <-ctx.Done():
		return report, ctx.Err()
	}

	c := census{byKey: map[digest]int{}}
	if err := e.takeCensus(ctx, &c); err != nil {
		return report, err
	}
	report.Examined = c.examined
	for pairs := c.pairs(); len(pairs) > 0; {
		if pairs, err = e.foldSome(ctx, pairs, &report); err != nil {
			return report, err
		}
	}
	return report, e.audit(ctx)
}

// census is the names of the stored Events, by key.
type census struct {
	byKey    map[digest]int // the index in groups
	groups   [][]sighting
	examined int64
}

type sighting struct {
	name  types.NamespacedName
	first int64 // in Unix microseconds
}

// takeCensus needs no single snapshot, as each fold checks its Events again. So
// when compaction overtakes it, it goes on from where it was.
func (e *Events) takeCensus(ctx context.Context, c *census) error {
	var reached types.NamespacedName
	for opts := (metav1.ListOptions{}); ; opts.Continue = (rv.Token{Start: reached.String() + "\x00"}).String() {
		err := e.addToCensus(ctx, c, opts, &reached)
		if !apierrors.IsResourceExpired(err) || c.examined == 0 {
			return err
		}
	}
}

func (e *Events) addToCensus(ctx context.Context, c *census, opts metav1.ListOptions, reached *types.NamespacedName) error {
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
		first, _ := span(event)
		c.add(digestOf(event.Namespace, key), sighting{*reached, first.UnixMicro()})
	}
	return nil
}

func (c *census) add(key digest, s sighting) {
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

func (c *census) pairs() (pairs []pair) {
	for _, group := range c.groups {
		slices.SortFunc(group, func(a, b sighting) int {
			return cmp.Or(cmp.Compare(a.first, b.first), strings.Compare(a.name.Name, b.name.Name))
		})
		for i := 1; i < len(group); i++ {
			pairs = append(pairs, pair{&group[0].name, &group[i].name})
		}
	}
	return pairs
}

// foldSome folds the first pairs in one transaction, and returns the rest.
func (e *Events) foldSome(ctx context.Context, pairs []pair, report *FoldReport) ([]pair, error) {
	var done int
	b, err := e.withBooks(ctx, func(b *books) error {
		for done = 0; done < len(pairs) && len(b.accounts) < batchEvents && b.bytes < batchBytes; done++ {
			if err := e.foldPair(b, pairs[done]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, a := range b.opened {
		if a.gone {
			report.Folded++
			report.Bytes += int64(a.event.Size())
			e.folded.Add(1)
		}
	}
	return pairs[done:], nil
}

func (e *Events) foldPair(b *books, p pair) error {
	survivor, err := b.account(*p.survivor)
	if survivor == nil {
		return err
	}
	other, err := b.account(*p.other)
	if other == nil {
		return err
	}
	if same, err := e.sameKey(survivor.event, other.event); !same {
		return err
	}
	for _, a := range []*account{survivor, other} {
		if err := e.reclaimShare(b, a); err != nil {
			return err
		}
	}

	if survivor.series == "" {
		survivor.series = string(uuid.NewUUID())
		if err := b.enter(survivor); err != nil { // so that the rest of the transaction can find it
			return err
		}
	}
	survivor.others += other.total()
	survivor.last, survivor.changed, other.gone = later(survivor.last, other.last), true, true
	if other.series != "" {
		if err := b.ledger.setSeries(other.series, seriesEntry{Into: survivor.series}); err != nil {
			return err
		}
	}
	return b.ledger.setName(*p.other, nameEntry{Series: survivor.series, Count: other.own})
}

// reclaimShare deals with an Event whose name was folded before, and has been
// created again. Its count includes what was folded, so that is taken back out.
func (e *Events) reclaimShare(b *books, recreated *account) error {
	if recreated.series != "" {
		return nil
	}
	s, err := b.ledgerShare(nameOf(recreated.event))
	if s.account == nil {
		return err
	}
	if same, err := e.sameKey(recreated.event, s.account.event); !same {
		return err
	}
	return b.setCount(s, 0, time.Time{})
}

// foldInBackground audits even if it is not to fold, as someone may call Fold.
func (e *Events) foldInBackground(ctx context.Context) {
	const auditInterval = 10 * time.Minute
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.engine.At(e.engine.Now().Add(cmp.Or(e.config.FoldInterval, auditInterval))):
		}
		var err error
		if e.config.FoldInterval > 0 {
			_, err = e.Fold(ctx)
		} else {
			err = e.audit(ctx)
		}
		if err != nil && e.engine.Usable(ctx) == nil {
			e.engine.Logger().Warn("folding Events failed; it will be retried", "error", err)
		}
	}
}
