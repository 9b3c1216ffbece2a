package objects_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

func (f *fixture) setMeta(key string, size int) error {
	return f.store.Transact(f.t.Context(), func(tx *objects.Tx) error {
		tx.SetMeta(key, make([]byte, size))
		return nil
	})
}

func TestAFullStoreTakesMetadataThatBarelyGrows(t *testing.T) {
	config := objects.DefaultConfig()
	config.SizeLimit = 1000
	f := newFixture(t, config)
	require.NoError(t, f.setMeta("position", 800))

	assert.NoError(t, f.setMeta("position", 1200))
	assert.ErrorIs(t, f.setMeta("position", 3000), errs.ErrFull)
	assert.ErrorIs(t, f.setMeta("new", 1), errs.ErrFull)
	assert.NoError(t, f.setMeta("position", 0))
	assert.NoError(t, f.setMeta("new", 1))
}

func TestTheOverheadOfEachRecordCountsAgainstTheSizeLimit(t *testing.T) {
	config := objects.DefaultConfig()
	config.SizeLimit, config.RecordOverhead = 3500, 1000
	f := newFixture(t, config) // whose catalogue has one entry
	for i := range 10 {
		f.paint("a", fmt.Sprint(i))
		assert.LessOrEqual(t, f.store.Stats().HistoryRecords, int64(1))
	}
	assert.NoError(t, f.setMeta("third", 1))
	assert.ErrorIs(t, f.setMeta("fourth", 1), errs.ErrFull)
}

func TestAFailureOnMetadataThatHasChangedIsRetried(t *testing.T) {
	f, runs := newFixture(t, objects.DefaultConfig()), 0
	require.NoError(t, f.store.Transact(t.Context(), func(tx *objects.Tx) error {
		runs++
		if len(tx.Meta("m")) == 0 {
			require.NoError(t, f.setMeta("m", 1))
			return assert.AnError
		}
		return nil
	}))
	assert.Equal(t, 2, runs)
}

func TestPrefixesMayNotOverlap(t *testing.T) {
	f := newFixture(t, objects.DefaultConfig())
	register := func(prefix string) error {
		return f.store.CommitBulk(t.Context(), nil, map[string]catalogue.Description{prefix: {Kind: "Other"}})
	}
	assert.ErrorContains(t, register("/maps/inner/"), `overlaps "/maps/"`)
	assert.NoError(t, register("/maps2/inner/"))
	assert.ErrorContains(t, register("/maps2/"), `overlaps "/maps2/inner/"`)
	assert.ErrorIs(t, register("/maps/"), mvcc.ErrConflict)
}
