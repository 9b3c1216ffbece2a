package store_test

import (
	"testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/application"
	"github.com/logbook/logbook/store/internal/testing/model"
)

func TestTheStoreAgreesWithTheModel(t *testing.T) {
	t.Run("memory", func(t *testing.T) {
		model.Check(t, model.Medium{New: func() model.Opener { return store.OpenMemory }})
	})
	t.Run("disk", func(t *testing.T) {
		model.Check(t, model.Medium{Lasts: true, New: func() model.Opener {
			dir := t.TempDir()
			return func(options ...store.Option) (*store.DB, error) { return store.Open(dir, options...) }
		}})
	})
}

func TestAnApplicationCanRelyOnTheStore(t *testing.T) {
	for name, open := range map[string]func(*testing.T, ...store.Option) *fixture{"memory": inMemory, "disk": onDisk} {
		t.Run(name, func(t *testing.T) {
			application.Check(t, func(t *testing.T) []*store.DB { return []*store.DB{open(t).db} })
		})
	}
}
