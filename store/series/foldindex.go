package series

import (
	"crypto/rand"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store/internal/addon/access"
)

// The fold index remembers how much of a folded series each name has counted.
// Reporters send absolute counts, so without it a patch of a folded name would
// be counted twice, and one of the survivor would wipe out the others.
//
// It is metadata entries, written in the same transaction as the Events. An
// Event that was never folded has none.

// nameEntry is one name of a folded series. The survivor's name has one too.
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
	// written its own count there through a collection.
	Total int64 `json:"total,omitempty"`
	Last  int64 `json:"last,omitempty"` // in Unix microseconds
}

// foldIndex is the fold index as one transaction sees it.
type foldIndex struct {
	tx     access.Metadata
	prefix string // of the Events
}

func namesPrefix(keyPrefix string) string  { return "series/names" + keyPrefix }
func seriesPrefix(keyPrefix string) string { return "series/ids" + keyPrefix }

func (x foldIndex) nameKey(name types.NamespacedName) string {
	return namesPrefix(x.prefix) + name.String()
}

func (x foldIndex) seriesKey(id string) string {
	return seriesPrefix(x.prefix) + id
}

// name returns the zero entry for a name that has none.
func (x foldIndex) name(name types.NamespacedName) (nameEntry, error) {
	return readEntry[nameEntry](x.tx, x.nameKey(name))
}

// series follows id to the series that it is now part of. The entry is zero if there is none.
func (x foldIndex) series(id string) (string, seriesEntry, error) {
	for seen := map[string]bool{}; !seen[id]; {
		entry, err := readEntry[seriesEntry](x.tx, x.seriesKey(id))
		if err != nil || entry.Into == "" {
			return id, entry, err
		}
		seen[id], id = true, entry.Into
	}
	return "", seriesEntry{}, fmt.Errorf("the series %q is folded into itself", id)
}

func (x foldIndex) setName(name types.NamespacedName, entry nameEntry) error {
	return writeEntry(x.tx, x.nameKey(name), entry)
}

func (x foldIndex) forgetName(name types.NamespacedName) {
	x.tx.SetMeta(x.nameKey(name), nil)
}

func (x foldIndex) setSeries(id string, entry seriesEntry) error {
	return writeEntry(x.tx, x.seriesKey(id), entry)
}

// newSeriesID returns an ID that sorts with the latest ones, so that a fold
// writes few pages of the disk.
func newSeriesID(head int64) string {
	return fmt.Sprintf("%x-%s", head, rand.Text()[:10])
}

// foldIndexBytes returns the size of the whole fold index.
func (e *Events) foldIndexBytes() (bytes int64) {
	for _, prefix := range []string{namesPrefix(e.config.KeyPrefix), seriesPrefix(e.config.KeyPrefix)} {
		for entry := range e.metadata.ScanMeta(prefix) {
			bytes += int64(entry.Size())
		}
	}
	return bytes
}
