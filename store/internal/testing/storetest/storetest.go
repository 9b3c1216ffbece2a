// Package storetest is what the tests of every package need of a DB.
package storetest

import (
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/objects"
)

// Inside returns the object layer of db, for a test that must look below the API.
func Inside(db *store.DB) *objects.Store {
	s, err := access.Store(db)
	if err != nil {
		panic(err)
	}
	return s
}
