package objects

import (
	"cmp"
	"context"
	"iter"

	"github.com/logbook/logbook/store/internal/base/parallel"
	"github.com/logbook/logbook/store/internal/base/record"
)

// pageBuilder turns the candidates of a list into a page. It takes them in batches,
// so that those that are not decoded yet can be decoded on several cores.
type pageBuilder struct {
	handle  *Handle
	query   Query
	page    Page
	lastKey string

	batch      []candidate // never longer than the rest of the page
	batchBytes int
}

type candidate struct {
	record *record.Record
	item   Item // zero until it is read
	err    error
}

func (b *pageBuilder) addAll(ctx context.Context, records iter.Seq2[*record.Record, error]) error {
	const maxBatch, maxBatchBytes = 512, 4 << 20
	b.batch = make([]candidate, 0, min(maxBatch, cap(b.page.Items)))
	for r, readErr := range records {
		if readErr != nil || b.fillsPage() || len(b.batch) == maxBatch || b.batchBytes >= maxBatchBytes {
			if err := cmp.Or(b.flush(ctx), readErr); err != nil {
				return err
			}
		}
		if b.fillsPage() {
			b.page.Next = b.lastKey + "\x00"
			return nil
		}
		b.batch, b.batchBytes = append(b.batch, candidate{record: r}), b.batchBytes+r.Size()
	}
	return b.flush(ctx)
}

// fillsPage reports whether the page is full if all of the batch is selected.
func (b *pageBuilder) fillsPage() bool {
	return b.query.Limit > 0 && int64(len(b.page.Items)+len(b.batch)) == b.query.Limit
}

// flush reads the batch and adds it to the page.
func (b *pageBuilder) flush(ctx context.Context) error {
	batch, missedBytes := b.batch, 0
	b.batch, b.batchBytes = batch[:0], 0
	for i := range batch { // in a loop of its own, so that the waits for memory overlap
		batch[i].item.Object = b.handle.cached(batch[i].record)
	}
	for i := range batch {
		if batch[i].item.Object == nil {
			missedBytes += batch[i].record.Size()
		}
	}
	if missedBytes > 0 && !b.handle.SerialDecode {
		b.handle.readInParallel(ctx, batch, missedBytes)
	}
	for i := range batch {
		batch[i].read(ctx, b.handle) // if no worker has
		if err := b.add(&batch[i]); err != nil {
			return err
		}
	}
	return nil
}

// readInParallel stops at the first error.
func (h *Handle) readInParallel(ctx context.Context, batch []candidate, missedBytes int) {
	const bytesPerRange = 16 << 10
	parallel.Ranges(len(batch), itemsPer(bytesPerRange, len(batch), missedBytes), func(start, end int) bool {
		for i := start; i < end; i++ {
			batch[i].read(ctx, h)
			if batch[i].err != nil {
				return false
			}
		}
		return true
	})
}

func (c *candidate) read(ctx context.Context, h *Handle) {
	if c.item.Object == nil && c.err == nil {
		c.item, c.err = h.Read(ctx, c.record)
	}
}

func (b *pageBuilder) add(c *candidate) error {
	selected, err := false, c.err
	if err == nil {
		selected, err = b.query.selects(c.record, c.item.Object)
	}
	if err != nil && (b.query.Skip == nil || !b.query.Skip(err)) {
		return err
	}
	if selected {
		b.page.Items = append(b.page.Items, c.item)
		b.page.Bytes += c.record.Size()
	}
	b.lastKey = c.record.Key
	return nil
}
