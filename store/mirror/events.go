package mirror

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/series"
)

// NewEventArchive returns a mirror that keeps the Events of its sources, and
// those Events, for their timeline. Call it in place of [series.New].
//
// An Event stays after its source has deleted it, for config.TTL from its last
// change and within config.Budget. Repeats from one source are folded, and each
// occurrence is counted once. Here TTL is 30 days by default, FoldInterval a minute,
// and Key is [series.KeyWithNote], so that each note is kept with its own count and times.
func NewEventArchive(db *store.DB, config series.Config) (*Mirror[*corev1.Event], *series.Events, error) {
	config.TTL, config.FoldInterval = cmp.Or(config.TTL, defaultTTL), cmp.Or(config.FoldInterval, time.Minute)
	if config.Key == nil {
		config.Key = series.KeyWithNote
	}
	config.KeyPrefix = cmp.Or(config.KeyPrefix, "/registry/events/") // as series has it: an archive is never led to an apiserver's Events
	// The mode is checked before series.New, which starts to fold and evict: that must not touch another mirror's Events.
	stored, err := store.NewCollection(db, store.Resource[*corev1.Event]{APIVersion: "v1", Name: "events", KeyPrefix: config.KeyPrefix})
	if err != nil {
		return nil, nil, err
	}
	inside, err := access.Store(db)
	if err != nil {
		return nil, nil, err
	}
	prefix := stored.Resource().KeyPrefix
	if err := checkMode(inside.Metadata(), prefix, eventsMode); err != nil {
		return nil, nil, err
	}
	events, err := series.New(db, config)
	if err != nil {
		return nil, nil, err
	}
	m, err := newMirror(copies[*corev1.Event]{db, inside, events.Core()}, eventsMode, eventArchive{inside.Metadata(), events, prefix})
	if err != nil {
		return nil, nil, err
	}
	return m, events, nil
}

// eventArchive is the target of NewEventArchive.
type eventArchive struct {
	metadata objects.Metadata
	events   *series.Events
	prefix   string
}

// receipt is a metadata entry for each Event that a source still has. The copy
// cannot serve as one: it may have been folded or evicted, and a list must not
// bring it back.
type receipt struct {
	uid       types.UID
	version   string
	localName string
}

const receiptFormat = "%q %q %q"

func receiptsPrefix(keyPrefix, source string) string {
	return "mirror/receipts" + keyPrefix + source + "/"
}

func parseReceipt(key string, value []byte) (r receipt, err error) {
	if len(value) == 0 {
		return r, nil
	}
	if _, err := fmt.Sscanf(string(value), receiptFormat, &r.uid, &r.version, &r.localName); err != nil {
		return r, fmt.Errorf("the receipt %q is unreadable: %w", key, err)
	}
	return r, nil
}

func (a eventArchive) transact(ctx context.Context, source string, fn func(*store.Tx, writer[*corev1.Event]) error) error {
	return a.events.Archive(ctx, func(tx *store.Tx, put func(*corev1.Event) error) error {
		return fn(tx, eventWriter{source, receiptsPrefix(a.prefix, source), access.TxMetadata(tx), put})
	})
}

func (a eventArchive) present(_ context.Context, source string) (refs []ref, err error) {
	prefix := receiptsPrefix(a.prefix, source)
	for entry := range a.metadata.ScanMeta(prefix) {
		r, err := parseReceipt(entry.Key, entry.Value)
		if err != nil {
			return nil, err
		}
		namespace, name, _ := strings.Cut(strings.TrimPrefix(entry.Key, prefix), "/")
		refs = append(refs, ref{types.NamespacedName{Namespace: namespace, Name: name}, r.uid})
	}
	return refs, nil
}

type eventWriter struct {
	source   string
	receipts string // what their keys begin with
	tx       access.Metadata
	store    func(*corev1.Event) error
}

func (w eventWriter) put(r ref, event *corev1.Event) error {
	key, version := w.receipts+r.String(), OriginOf(event).ResourceVersion
	last, err := parseReceipt(key, w.tx.Meta(key))
	switch known := last.localName != "" && last.uid == r.uid; {
	case err != nil:
		return err
	case !known:
		event.Name = archivedName(w.source, r.Name, identityOf(event)...)
	case last.version == version && version != "":
		return nil
	default:
		event.Name = last.localName
	}
	w.tx.SetMeta(key, fmt.Appendf(nil, receiptFormat, r.uid, version, event.Name))
	return w.store(event)
}

func (w eventWriter) remove(r ref) error {
	w.tx.SetMeta(w.receipts+r.String(), nil)
	return nil
}

// identityOf tells apart the Events that have had one name. The UID would not
// do: when its Event has expired, a reporter creates it again with the count so
// far, and that must replace the earlier count and not add to it.
func identityOf(e *corev1.Event) []string {
	began := e.EventTime.Time
	if began.IsZero() {
		began = e.FirstTimestamp.Time
	}
	if began.IsZero() {
		return []string{string(e.UID)}
	}
	return []string{strconv.FormatInt(began.UnixMicro(), 10), e.Reason, string(e.InvolvedObject.UID)}
}
