package series

import (
	"encoding/json"
	"fmt"

	"github.com/logbook/logbook/store/internal/addon/access"
)

// metadataEntry is each kind of metadata entry that this package stores, as JSON.
type metadataEntry interface {
	nameEntry | seriesEntry | stampEntry
}

func readEntry[E metadataEntry](tx access.Metadata, key string) (entry E, err error) {
	if value := tx.Meta(key); len(value) > 0 {
		err = json.Unmarshal(value, &entry)
		if err != nil {
			err = fmt.Errorf("the metadata entry %q: %w", key, err)
		}
	}
	return entry, err
}

func writeEntry[E metadataEntry](tx access.Metadata, key string, entry E) error {
	value, err := json.Marshal(entry)
	if err == nil {
		tx.SetMeta(key, value)
	}
	return err
}
