package admin

import (
	"context"
	"slices"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log/disk"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/mvcc/backup"
)

// sendImage sends the state, then pages of records and metadata. It is the client that
// writes the files, as it may be of another user, or in another container.
func (s *server) sendImage(ctx context.Context, send func(response) error) error {
	return s.inside.Records().WithImage(ctx, mvcc.WithHistory, func(image record.Image) error {
		if err := send(response{State: image.State, More: true}); err != nil {
			return err
		}
		for batch, err := range backup.Mark(image, s.inside.Tasks().Now()).Batches(record.PageBytes, recordOverhead) {
			if err != nil {
				return err
			}
			page := response{Meta: batch.Meta, More: true}
			for _, r := range batch.Records {
				page.Records = append(page.Records, encode(r))
			}
			if err := send(page); err != nil {
				return err
			}
		}
		return nil
	})
}

// historyFillsTheRoom reports whether writes are waiting, or about to, for history to be freed.
// Compaction keeps it to three quarters of the room, unless a backup holds that up.
func (s *server) historyFillsTheRoom() bool {
	stats := s.db.Stats()
	room := s.inside.Space().SizeLimit - stats.LiveBytes
	return stats.HistoryBytes > max(room-room/16, 0)
}

// Backup is [store.DB.Backup]. This process writes dir, so the program need not be able
// to. It returns the version of the copy, and the number of live objects in it.
func (c *Client) Backup(ctx context.Context, dir string) (version rv.Version, objects int64, _ error) {
	answer, err := c.remote.send(ctx, request{Method: methodBackup})
	if err != nil {
		return version, 0, err
	}
	defer answer.close()
	first, err := answer.next()
	if err != nil {
		return version, 0, err
	}
	received := &receivedImage{answer: answer, floor: first.State.Floor}
	if err := disk.Write(dir, record.Image{State: first.State, Records: received.records, Meta: received.metadata}); err != nil {
		return version, 0, err
	}
	_, _ = c.remote.call(ctx, request{Method: methodBackedUp}) // only for the program's metrics: the backup is good without it
	return rv.FromRevision(first.State.Head), received.objects, nil
}

type receivedImage struct {
	answer  *answer
	floor   int64
	objects int64
	meta    []record.Meta // whole once records has returned, which is before an image's metadata is read
}

func (im *receivedImage) records(yield func(*record.Record, error) bool) {
	for more := true; more; {
		page, err := im.answer.next()
		if err != nil {
			yield(nil, err)
			return
		}
		for _, encoded := range page.Records {
			r, err := record.Decode(encoded)
			im.count(r)
			if !yield(r, err) || err != nil {
				return
			}
		}
		im.meta, more = append(im.meta, page.Meta...), page.More
	}
}

func (im *receivedImage) count(r *record.Record) {
	switch {
	case r.Deleted:
		im.objects--
	case r.Rev <= im.floor || r.PrevRev == 0:
		im.objects++
	}
}

func (im *receivedImage) metadata(yield func(record.Meta) bool) {
	slices.Values(im.meta)(yield)
}
