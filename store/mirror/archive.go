package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/evict"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

const (
	defaultTTL    = 30 * 24 * time.Hour
	defaultBudget = 1 << 30
)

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
	a.expiring, err = store.NewCollection(db, resource)
	if err != nil {
		return nil, err
	}
	m, err := newMirror(stored, archiveMode, a)
	if err != nil {
		return nil, err
	}
	a.budget, err = evict.Start(stored.inside, m.prefix, cmp.Or(retention.Budget, defaultBudget), deletedFirst)
	if err != nil {
		return nil, err
	}
	return m, nil
}

// deletedFirst ranks without decoding: only a deleted object has an expiry, and its last write is its deletion.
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
		return fn(tx, archiveWriter[T]{
			copyWriter: copyWriter[T]{source, a.collection.In(tx)}, expiring: a.expiring.In(tx), now: a.inside.Tasks().Now(),
			checkReplaced: func(r ref) error { return a.checkReplaced(ctx, source, r) },
		})
	})
}

// checkReplaced fails with errReplaced if r's name is held by another object that
// is not marked as deleted. The position guards what it reads, as only its source writes those keys.
func (a *archive[T]) checkReplaced(ctx context.Context, source string, r ref) error {
	records, keyPrefix := a.inside.Records(), a.collection.Resource().KeyPrefix
	if r.Namespace != "" {
		keyPrefix += r.Namespace + "/"
	}
	key := keyPrefix + archivedName(source, r.Name, string(r.uid))
	namesakes := mvcc.Scope{Key: keyPrefix + localName(source, r.Name) + "."}
	for other, err := range records.Scan(ctx, namesakes, "", records.State().Head, 0) {
		if err != nil {
			return err
		}
		if other.Expiry != 0 || other.Key == key || len(other.Key) != len(key) {
			continue
		}
		obj, err := a.collection.Get(ctx, r.Namespace, path.Base(other.Key))
		if err != nil {
			return err
		}
		if o := OriginOf(obj); o.Source == source && o.Name == r.Name && o.Deleted.IsZero() {
			return errReplaced
		}
	}
	return nil
}

type archiveWriter[T codec.Object] struct {
	copyWriter[T]
	expiring      store.TxCollection[T]
	now           time.Time
	checkReplaced func(ref) error
}

func (w archiveWriter[T]) nameOf(r ref) string {
	return archivedName(w.source, r.Name, string(r.uid))
}

func (w archiveWriter[T]) put(r ref, obj T) error {
	if r.uid == "" {
		return apierrors.NewBadRequest("the object has no UID, by which an archive tells it from others of its name")
	}
	if err := w.checkReplaced(r); err != nil {
		return err
	}
	obj.SetName(w.nameOf(r))
	return w.store(obj)
}

func (w archiveWriter[T]) remove(r ref) error {
	obj, found, err := w.find(r.Namespace, w.nameOf(r))
	switch o := OriginOf(obj); {
	case err != nil:
	case !found:
		err = w.checkReplaced(r)
	case o.Deleted.IsZero():
		o.Deleted = w.now
		setOrigin(obj, o)
		_, err = w.expiring.Update(obj)
	}
	return err
}
