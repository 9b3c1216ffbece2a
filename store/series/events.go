package series

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/addon/evict"
	"github.com/logbook/logbook/store/internal/objects"
)

// Events is the Events of a DB. It lasts as long as the DB: make it once and
// keep it. It is safe for concurrent use.
type Events struct {
	config Config
	db     *store.DB

	tasks    objects.Tasks
	metadata objects.Metadata
	records  objects.Records

	core      *store.Collection[*corev1.Event]
	v1        *store.Collection[*eventsv1.Event]
	unchecked *store.Collection[*corev1.Event] // for writes that have been admitted, or only move counts
	budget    *evict.Budget

	writers *semaphore.Weighted // see transact
	folding chan struct{}       // holds a token during a fold
	folded  atomic.Int64
	dropped atomic.Int64
}

// New opens the Events of db.
func New(db *store.DB, config Config) (*Events, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	stored, err := codec.New[*corev1.Event](coreKind, codec.Protobuf)
	if err != nil {
		return nil, err
	}
	e := &Events{config: config, db: db, writers: semaphore.NewWeighted(exclusiveLock), folding: make(chan struct{}, 1)}
	e.unchecked, err = store.NewCollection(db, resourceOf[*corev1.Event](config, "v1"))
	if err != nil {
		return nil, err
	}
	inside, err := access.Store(db)
	if err != nil {
		return nil, err
	}
	e.tasks, e.metadata, e.records = inside.Tasks(), inside.Metadata(), inside.Records()
	e.budget, err = evict.Start(inside, config.KeyPrefix, config.Budget, evictionOrder(stored))
	if err != nil {
		return nil, err
	}
	e.core, err = store.NewCollection(db, e.coreResource())
	if err != nil {
		return nil, err
	}
	e.v1, err = store.NewCollection(db, e.v1Resource(stored))
	if err != nil {
		return nil, err
	}
	if e.tasks.ReadOnly() {
		return e, nil
	}
	for _, task := range []func(context.Context){e.foldInBackground, e.removeStaleStampsInBackground} {
		if _, err := e.tasks.Go(context.Background(), task); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// Core returns the Events as core/v1, with that API's validation and field selectors.
func (e *Events) Core() *store.Collection[*corev1.Event] {
	return e.core
}

// V1 returns the same Events as events.k8s.io/v1, with that API's validation and
// field selectors.
func (e *Events) V1() *store.Collection[*eventsv1.Event] {
	return e.v1
}

// Stats are the figures of the Events. The counters start from zero in [New].
type Stats struct {
	// Events and Bytes are what is stored now. Bytes is what the budget bounds.
	Events, Bytes int64
	// Evicted counts the Events deleted to keep within the budget.
	Evicted int64
	// Folded counts the Events folded into others.
	Folded int64
	// Dropped counts the occurrences that a recorder accepted and could not
	// store. The causes are logged.
	Dropped int64
}

// Stats returns the current figures.
func (e *Events) Stats() Stats {
	usage := e.budget.Resource().Usage()
	return Stats{
		Events: usage.Objects, Bytes: usage.ValueBytes,
		Evicted: e.budget.Evicted(), Folded: e.folded.Load(), Dropped: e.dropped.Load(),
	}
}
