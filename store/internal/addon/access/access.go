// Package access is the one way from the opaque types of package store to what is inside them.
package access

import (
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/source"
	"github.com/logbook/logbook/store/internal/base/opaque"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/objects"
)

// Store returns the inside of db. Keep only the views of it that you need.
func Store(db *store.DB) (*objects.Store, error) {
	return objects.Unbox(db)
}

// Configure returns defaults with the options applied.
func Configure(defaults objects.Config, options []store.Option) (objects.Config, error) {
	return objects.Configure(defaults, options)
}

// Open returns a DB on a log of the caller's, which the DB owns from now on.
func Open(commitLog log.Log, config objects.Config) (*store.DB, error) {
	s, err := objects.Open(commitLog, config)
	if err != nil {
		return nil, err
	}
	db := new(store.DB)
	opaque.Set(db, s)
	return db, nil
}

// Metadata is the metadata entries as a transaction sees them.
type Metadata interface {
	// Meta returns the value of an entry; empty if there is none.
	Meta(key string) []byte
	// SetMeta stages the value of an entry; an empty one removes it.
	SetMeta(key string, value []byte)
}

// TxMetadata returns the metadata of tx, which must be one that Transact gave.
func TxMetadata(tx *store.Tx) Metadata {
	return opaque.Get(tx)
}

// SourceBox is what a dynamic.View embeds, so that package admin can make one.
type SourceBox = opaque.Box[source.Source]

// Source returns what a view reads, or nil.
func Source(view opaque.Boxed[source.Source]) source.Source {
	return opaque.Get(view)
}

// SetSource makes a view read s.
func SetSource(view opaque.Boxed[source.Source], s source.Source) {
	opaque.Set(view, s)
}
