package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/evict"
	"github.com/logbook/logbook/store/internal/base/record"
)

const defaultTTL = 30 * 24 * time.Hour

// Retention bounds what an archive keeps of deleted objects. It never touches
// one that its source still has.
type Retention struct {
	// TTL is how long an object is kept after its deletion. The default is 30 days.
	TTL time.Duration
	// Budget bounds the encoded bytes of deleted objects. Past it, those deleted
	// first go first. The default is 1 GiB.
	Budget int64
}

// NewArchive is [New] for a mirror that keeps what its sources delete, marked
// with [DeletedLabel]. Each name ends in a digest of the object's UID, so that a
// later object of the same name does not replace it.
func NewArchive[T codec.Object](db *store.DB, resource store.Resource[T], retention Retention) (*Mirror[T], error) {
	if retention.TTL < 0 || retention.Budget < 0 {
		return nil, fmt.Errorf("the archive's TTL (%v) and Budget (%d) must each be positive, or 0 for the default", retention.TTL, retention.Budget)
	}
	if resource.Name == "events" && (resource.APIVersion == "v1" || resource.APIVersion == "events.k8s.io/v1") {
		return nil, errors.New("an archive of Events must fold their series: call NewEventArchive")
	}
	stored, err := openCollection(db, resource)
	if err != nil {
		return nil, err
	}
	a := &archive[T]{copies: stored}
	resource.TTL = cmp.Or(retention.TTL, defaultTTL)
	if a.expiring, err = store.NewCollection(db, resource); err != nil {
		return nil, err
	}
	m, err := newMirror(stored, archiveMode, a)
	if err != nil {
		return nil, err
	}
	if a.budget, err = evict.Start(stored.inside, m.prefix, cmp.Or(retention.Budget, 1<<30), deletedFirst); err != nil {
		return nil, err
	}
	return m, nil
}

// deletedFirst needs no decoding: only a deleted object has an expiry, and that was its last write.
func deletedFirst(r *record.Record) evict.Rank {
	return evict.Rank{Exempt: r.Expiry == 0, Time: r.Time}
}

// archive is the target of NewArchive.
type archive[T codec.Object] struct {
	copies[T]
	expiring *store.Collection[T] // the same objects; a write through it starts the TTL
	budget   *evict.Budget
}

func (a *archive[T]) transact(ctx context.Context, source string, fn func(*store.Tx, writer[T]) error) error {
	a.budget.ThrottleWriter()
	return a.db.Transact(ctx, func(tx *store.Tx) error {
		return fn(tx, archiveWriter[T]{copyWriter[T]{source, a.collection.In(tx)}, a.expiring.In(tx), a.inside.Tasks().Now()})
	})
}

type archiveWriter[T codec.Object] struct {
	copyWriter[T]
	expiring store.TxCollection[T]
	now      time.Time
}

func (w archiveWriter[T]) put(r ref, obj T) error {
	if r.uid == "" {
		return apierrors.NewBadRequest("the object has no UID, by which an archive tells it from others of its name")
	}
	obj.SetName(archivedName(w.source, r.Name, string(r.uid)))
	return w.store(obj)
}

func (w archiveWriter[T]) remove(r ref) error {
	obj, found, err := w.find(r.Namespace, archivedName(w.source, r.Name, string(r.uid)))
	if o := OriginOf(obj); found && o.Deleted.IsZero() {
		o.Deleted = w.now
		setOrigin(obj, o)
		_, err = w.expiring.Update(obj)
	}
	return err
}
