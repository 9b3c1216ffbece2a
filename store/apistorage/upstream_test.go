package apistorage_test

import (
	"testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/internal/testing/upstream"
)

func TestUpstreamSuite(t *testing.T) {
	t.Run("memory", func(t *testing.T) {
		upstream.Run(t, func(t *testing.T, options ...store.Option) *store.DB { return openDB(t, "", options...) })
	})
	t.Run("disk", func(t *testing.T) {
		tier.SkipIfShort(t)
		upstream.Run(t, func(t *testing.T, options ...store.Option) *store.DB { return openDB(t, t.TempDir(), options...) })
	})
}
