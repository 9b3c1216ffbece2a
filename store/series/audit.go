package series

import (
	"context"
	"strings"

	"github.com/logbook/logbook/store/internal/addon/txsize"
	"github.com/logbook/logbook/store/internal/base/record"
)

// audit brings the ledger and the Events back in line. It restores the total of
// a survivor whose reporter has written past the ledger, and forgets the series
// that have ended.
func (e *Events) audit(ctx context.Context) error {
	if err := e.auditEntries(ctx, seriesPrefix(e.config.KeyPrefix), auditSeries); err != nil {
		return err
	}
	return e.auditEntries(ctx, namesPrefix(e.config.KeyPrefix), auditName)
}

func auditSeries(b *books, entry record.Meta) error {
	id := strings.TrimPrefix(entry.Key, seriesPrefix(b.ledger.prefix))
	switch survivor, err := b.survivor(id); { // which opens, and so corrects, it
	case err != nil:
		return err
	case survivor == nil:
		b.ledger.tx.SetMeta(entry.Key, nil)
	case survivor.series != id: // point straight at it, so that no chain grows long
		return b.ledger.setSeries(id, seriesEntry{Into: survivor.series})
	}
	return nil
}

// auditName runs second, so a series that still has an entry is live.
func auditName(b *books, entry record.Meta) error {
	name, err := readEntry[nameEntry](b.ledger.tx, entry.Key)
	if err == nil && len(b.ledger.tx.Meta(b.ledger.seriesKey(name.Series))) == 0 {
		b.ledger.tx.SetMeta(entry.Key, nil)
	}
	return err
}

func (e *Events) auditEntries(ctx context.Context, prefix string, check func(*books, record.Meta) error) error {
	job := txsize.Job[record.Meta]{Max: batchEvents, Commit: func(ctx context.Context, batch []record.Meta) (done int, err error) {
		_, err = e.withBooks(ctx, func(b *books) error {
			for done = 0; done < len(batch) && b.bytes < batchBytes; done++ {
				if err := check(b, batch[done]); err != nil {
					return err
				}
			}
			return nil
		})
		return done, err
	}}
	var entries []record.Meta
	for entry := range e.metadata.ScanMeta(prefix) {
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
