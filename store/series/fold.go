package series

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/logbook/logbook/store/internal/addon/txsize"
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
	if err := e.tasks.CheckWritable(ctx); err != nil {
		return report, err
	}
	select {
	case e.folding <- struct{}{}:
		defer func() { <-e.folding }()
	case <-ctx.Done():
		return report, ctx.Err()
	}

	c := candidates{byKey: map[digest]int{}}
	if err := e.findCandidates(ctx, &c); err != nil {
		return report, err
	}
	report.Examined = c.examined
	return report, errors.Join(e.foldAll(ctx, c.pairs(), &report), e.reconcile(ctx))
}

func (e *Events) foldAll(ctx context.Context, pairs []pair, report *FoldReport) error {
	const entryOverhead = 100 // what a name takes in the fold index beyond itself, at most
	room, unfolded := e.config.Budget-e.foldIndexBytes(), len(pairs)
	job := txsize.Job[pair]{Max: batchEvents, Commit: func(ctx context.Context, batch []pair) (int, error) {
		if room <= 0 {
			return 0, fmt.Errorf("%d Events were left unfolded: the names already folded take as much as the budget, %d bytes, until their series end",
				unfolded, e.config.Budget)
		}
		done, err := e.foldSome(ctx, batch, report)
		if err != nil {
			return len(batch), err
		}
		for _, p := range batch[:done] {
			room -= int64(entryOverhead + len(p.other.Namespace) + len(p.other.Name))
		}
		unfolded -= done
		return done, nil
	}}
	_, err := job.Run(ctx, pairs)
	return err
}

// foldSome folds the first pairs in one transaction, and returns how many. After
// each conflict it tries fewer. A pair that still conflicts is left to the next fold.
func (e *Events) foldSome(ctx context.Context, pairs []pair, report *FoldReport) (done int, err error) {
	const maxTries = 16
	tries := 0
	txn, err := e.transact(ctx, func(txn *countTxn) error {
		limit := max(batchEvents>>tries, 1)
		tries++
		if tries > maxTries {
			done = 1
			return nil
		}
		for done = 0; done < len(pairs) && len(txn.byName) < limit && txn.bytes < batchBytes; done++ {
			if err := e.foldPair(txn, pairs[done]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	for _, c := range txn.loaded {
		if c.deleted {
			report.Folded++
			report.Bytes += int64(c.event.Size())
			e.folded.Add(1)
		}
	}
	return done, nil
}

func (e *Events) foldPair(txn *countTxn, p pair) error {
	survivor, err := txn.get(*p.survivor)
	if survivor == nil {
		return err
	}
	other, err := txn.get(*p.other)
	if other == nil {
		return err
	}
	if same, err := e.sameKey(survivor.event, other.event); !same {
		return err
	}
	for _, c := range []*countedEvent{survivor, other} {
		if err := e.subtractRecreated(txn, c); err != nil {
			return err
		}
	}

	if survivor.series == "" {
		survivor.series = newSeriesID(e.records.State().Head)
		if err := txn.saveSurvivor(survivor); err != nil { // so that the rest of the transaction can find it
			return err
		}
	}
	survivor.others += other.total()
	survivor.last, survivor.changed, other.deleted = later(survivor.last, other.last), true, true
	if other.series != "" {
		if err := txn.index.setSeries(other.series, seriesEntry{Into: survivor.series}); err != nil {
			return err
		}
	}
	return txn.index.setName(*p.other, nameEntry{Series: survivor.series, Count: other.own})
}

// subtractRecreated deals with an Event whose name was folded before, and has been
// created again. Its count includes what was folded, so that is taken back out.
func (e *Events) subtractRecreated(txn *countTxn, recreated *countedEvent) error {
	if recreated.series != "" {
		return nil
	}
	s, err := txn.indexedCountOf(nameOf(recreated.event))
	if s.target == nil {
		return err
	}
	if same, err := e.sameKey(recreated.event, s.target.event); !same {
		return err
	}
	return txn.setCount(s, 0, time.Time{})
}

// foldInBackground reconciles even if it is not to fold, as someone may call Fold.
func (e *Events) foldInBackground(ctx context.Context) {
	const reconcileInterval = 10 * time.Minute
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.tasks.At(e.tasks.Now().Add(cmp.Or(e.config.FoldInterval, reconcileInterval))):
		}
		var err error
		if e.config.FoldInterval > 0 {
			_, err = e.Fold(ctx)
		} else {
			err = e.reconcile(ctx)
		}
		if err != nil && e.tasks.CheckOpen(ctx) == nil {
			e.tasks.Reporter().Warn("folding Events failed; it will be retried", err)
		}
	}
}
