package series

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// Archive is [Events.Import] for a copy that keeps what an Event said before.
// Reporters patch the message of an Event as they count on. When that changes its
// key, put leaves the stored Event as it is, and stores the further occurrences
// as a new one, whose name has a suffix. The counts add up to the reporter's,
// except that each Event counts at least once.
//
// With [KeyWithNote] no note is lost. Only one caller at a time may put a given name.
func (e *Events) Archive(ctx context.Context, fn func(tx *store.Tx, put func(*corev1.Event) error) error) error {
	if fn == nil {
		return e.Import(ctx, nil)
	}
	return e.Import(ctx, func(tx *store.Tx, put func(*corev1.Event) error) error {
		reader := &countTxn{
			tx: tx, events: e.unchecked.In(tx), index: foldIndex{access.TxMetadata(tx), e.config.KeyPrefix},
			byName: map[types.NamespacedName]*countedEvent{},
		}
		return fn(tx, func(event *corev1.Event) error {
			if event == nil {
				return put(nil)
			}
			current, err := e.currentPart(ctx, reader, e.withSeriesOfTwo(event))
			if err != nil {
				return err
			}
			return put(current)
		})
	})
}

// part is the occurrences of a reporter's Event between two changes of its key.
// Each part is stored as an Event. Its name says all that has to be remembered,
// so nothing is left to clean up when it expires.
type part struct {
	of     types.NamespacedName // the reporter's Event
	before int64                // the occurrences in earlier parts
}

const partSeparator = ".part-"

// name counts down, so that the latest part is the first in key order.
func (p part) name() types.NamespacedName {
	if p.before == 0 {
		return p.of
	}
	return types.NamespacedName{Namespace: p.of.Namespace, Name: fmt.Sprintf("%s%s%08x", p.of.Name, partSeparator, math.MaxUint32-p.before)}
}

// parsePartSuffix returns the occurrences before the part whose name ends in suffix.
func parsePartSuffix(suffix string) (before int64, ok bool) {
	n, err := strconv.ParseUint(suffix, 16, 32)
	return math.MaxUint32 - int64(n), err == nil && len(suffix) == 8
}

// currentPart returns the Event to store for what its reporter says now.
func (e *Events) currentPart(ctx context.Context, txn *countTxn, reported *corev1.Event) (*corev1.Event, error) {
	p, err := e.latestPart(ctx, nameOf(reported))
	if err != nil {
		return nil, err
	}
	stored, err := txn.countOf(p.name())
	if err != nil {
		return nil, err
	}
	first := LastSeen(reported) // the only time at which a new note is known to have been said
	if stored.target != nil {
		switch same, err := e.sameKey(stored.target.event, reported); {
		case err != nil:
			return nil, err
		case same:
			first = FirstSeen(stored.target.event)
		default:
			p.before += stored.count
		}
	}
	return p.cutFrom(reported, first), nil
}

// latestPart looks among the stored Events and then among the folded names. In
// that order, a fold that runs meanwhile cannot hide one.
func (e *Events) latestPart(ctx context.Context, of types.NamespacedName) (part, error) {
	latest := part{of: of}
	isPart := func(key, prefix string) bool {
		before, ok := parsePartSuffix(strings.TrimPrefix(key, prefix))
		if ok {
			latest.before = max(latest.before, before)
		}
		return ok
	}
	stored := e.config.KeyPrefix + of.String() + partSeparator
	for r, err := range e.records.Scan(ctx, mvcc.Scope{Key: stored}, "", e.records.State().Head, 1) {
		if err != nil {
			return latest, err
		}
		if isPart(r.Key, stored) {
			break
		}
	}
	folded := namesPrefix(e.config.KeyPrefix) + of.String() + partSeparator
	for entry := range e.metadata.ScanMeta(folded) {
		if isPart(entry.Key, folded) {
			break
		}
	}
	return latest, nil
}

// cutFrom returns a shallow copy of reported that has only the occurrences of p, the first of them at first.
func (p part) cutFrom(reported *corev1.Event, first time.Time) *corev1.Event {
	if p.before == 0 {
		return reported
	}
	count, last := max(int64(Count(reported))-p.before, 1), LastSeen(reported)
	if count == 1 {
		first = last
	}
	cut := *reported
	cut.Name = p.name().Name
	if cut.EventTime.IsZero() || !cut.FirstTimestamp.IsZero() {
		cut.FirstTimestamp = metav1.NewTime(first)
	}
	if !cut.EventTime.IsZero() {
		cut.EventTime = metav1.NewMicroTime(first)
	}
	return withCount(&cut, count, last)
}
