package series

import (
	"crypto/rand"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store/internal/addon/access"
)

// The ledger remembers how much of a folded series each name has counted.
// Reporters send absolute counts, so without it a patch of a folded name would
// be counted twice, and one of the survivor would wipe out the others.
//
// It is metadata entries, written in the same transaction as the Events. An
// Event that was never folded has none.

// nameEntry is one name of a folded series, be it the survivor's.
type nameEntry struct {
	Series string `json:"series"`
	Count  int64  `json:"count"`
}

// seriesEntry is a folded series.
type seriesEntry struct {
	// Into is set, and nothing else, once the series has been folded into
	// another. That spares rewriting all its names in one transaction.
	Into string `json:"into,omitempty"`

	// The survivor.
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name,omitempty"`
	UID       types.UID `json:"uid,omitempty"`
	// What was last written to it. If it says otherwise, its reporter has since
	// written its own count there, past the ledger.
	Total int64 `json:"total,omitempty"`
	Last  int64 `json:"last,omitempty"` // in Unix microseconds
}

// ledger is the ledger as one transaction sees it.
type ledger struct {
	tx     access.Metadata
	prefix string // of the Events
}

func namesPrefix(keyPrefix string) string  { return "series/names" + keyPrefix }
func seriesPrefix(keyPrefix string) string { return "series/ids" + keyPrefix }

func (l ledger) nameKey(name types.NamespacedName) string {
	return namesPrefix(l.prefix) + name.String()
}

func (l ledger) seriesKey(id string) string {
	return seriesPrefix(l.prefix) + id
}

// name returns the zero entry for a name that has none.
func (l ledger) name(name types.NamespacedName) (nameEntry, error) {
	return readEntry[nameEntry](l.tx, l.nameKey(name))
}

// series follows id to the series that it is now part of. The entry is zero if there is none.
func (l ledger) series(id string) (string, seriesEntry, error) {
	for seen := map[string]bool{}; !seen[id]; {
		entry, err := readEntry[seriesEntry](l.tx, l.seriesKey(id))
		if err != nil || entry.Into == "" {
			return id, entry, err
		}
		seen[id], id = true, entry.Into
	}
	return "", seriesEntry{}, fmt.Errorf("the series %q is folded into itself", id)
}

func (l ledger) setName(name types.NamespacedName, entry nameEntry) error {
	return writeEntry(l.tx, l.nameKey(name), entry)
}

func (l ledger) forgetName(name types.NamespacedName) {
	l.tx.SetMeta(l.nameKey(name), nil)
}

func (l ledger) setSeries(id string, entry seriesEntry) error {
	return writeEntry(l.tx, l.seriesKey(id), entry)
}

// newSeriesID returns an ID that sorts with the latest ones, so that a fold
// writes few pages of the disk.
func newSeriesID(head int64) string {
	return fmt.Sprintf("%x-%s", head, rand.Text()[:10])
}

// ledgerBytes returns the size of the whole ledger.
func (e *Events) ledgerBytes() (bytes int64) {
	for _, prefix := range []string{namesPrefix(e.config.KeyPrefix), seriesPrefix(e.config.KeyPrefix)} {
		for entry := range e.metadata.ScanMeta(prefix) {
			bytes += int64(entry.Size())
		}
	}
	return bytes
}

type ledgerEntry interface {
	nameEntry | seriesEntry
}

func readEntry[E ledgerEntry](tx access.Metadata, key string) (entry E, err error) {
	if value := tx.Meta(key); len(value) > 0 {
		if err = json.Unmarshal(value, &entry); err != nil {
			err = fmt.Errorf("the ledger entry %q: %w", key, err)
		}
	}
	return entry, err
}

func writeEntry[E ledgerEntry](tx access.Metadata, key string, entry E) error {
	value, err := json.Marshal(entry)
	if err == nil {
		tx.SetMeta(key, value)
	}
	return err
}
