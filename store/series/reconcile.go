package series

import (
	"context"
	"iter"
	"strings"

	"github.com/logbook/logbook/store/internal/addon/txsize"
	"github.com/logbook/logbook/store/internal/base/record"
)

// reconcile makes the fold index and the Events agree. It restores the total of a
// survivor that was overwritten through a collection, and removes the entries of
// series whose survivor is gone.
func (e *Events) reconcile(ctx context.Context) error {
	if err := e.reconcileEntries(ctx, e.metadata.ScanMeta(seriesPrefix(e.config.KeyPrefix)), reconcileSeries); err != nil {
		return err
	}
	return e.reconcileEntries(ctx, e.metadata.ScanMeta(namesPrefix(e.config.KeyPrefix)), reconcileName)
}

func reconcileSeries(txn *countTxn, entry record.Meta) error {
	id := strings.TrimPrefix(entry.Key, seriesPrefix(txn.index.prefix))
	survivor, err := txn.survivor(id) // loading it also corrects its total
	switch {
	case err != nil:
		return err
	case survivor == nil:
		txn.metadata.SetMeta(entry.Key, nil)
	case survivor.series != id: // point straight at it, so that no chain grows long
		return txn.index.setSeries(id, seriesEntry{Into: survivor.series})
	}
	return nil
}

// reconcileName runs second, so a series that still has an entry is live.
func reconcileName(txn *countTxn, entry record.Meta) error {
	name, err := readEntry[nameEntry](txn.metadata, entry.Key)
	if err == nil && len(txn.metadata.Meta(txn.index.seriesKey(name.Series))) == 0 {
		txn.metadata.SetMeta(entry.Key, nil)
	}
	return err
}

func (e *Events) reconcileEntries(ctx context.Context, all iter.Seq[record.Meta], check func(*countTxn, record.Meta) error) error {
	job := txsize.Job[record.Meta]{Max: batchEvents, Commit: func(ctx context.Context, batch []record.Meta) (done int, err error) {
		_, err = e.transact(ctx, func(txn *countTxn) error {
			for done = 0; done < len(batch) && txn.bytes < batchBytes; done++ {
				if err := check(txn, batch[done]); err != nil {
					return err
				}
			}
			return nil
		})
		return done, err
	}}
	var entries []record.Meta
	for entry := range all {
		entries = append(entries, entry)
		if len(entries) < batchEvents {
			continue
		}
		if _, err := job.Run(ctx, entries); err != nil {
			return err
		}
		entries = entries[:0]
	}
	_, err := job.Run(ctx, entries)
	return err
}
