package series_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/series"
)

func (f *fixture) put(events ...*corev1.Event) error {
	return f.events.Import(f.t.Context(), func(_ *store.Tx, put func(*corev1.Event) error) (err error) {
		for _, e := range events {
			err = errors.Join(err, put(e))
		}
		return err
	})
}

func TestAnImportedCountIsThatOfItsName(t *testing.T) {
	f := inMemory(t, series.Config{})
	require.NoError(t, f.put(legacyEvent("a", 0, 3), legacyEvent("b", 10, 4)))
	f.fold()

	again := legacyEvent("a", 0, 5)
	again.UID, again.ResourceVersion = "another", "of the other server"
	require.NoError(t, f.put(again, legacyEvent("b", 10, 6)))
	assert.Equal(t, map[string]int32{"a": 11}, f.counts())
	assert.EqualValues(t, "another", again.UID, "the argument is not altered")

	before := f.revision()
	require.NoError(t, f.put(again, legacyEvent("b", 10, 6)))
	assert.Equal(t, before, f.revision())
}

func TestImportRefusesMistakesAndWritesNothing(t *testing.T) {
	f := inMemory(t, series.Config{})
	assert.ErrorContains(t, f.events.Import(t.Context(), nil), "needs a function")
	assert.ErrorContains(t, f.put(legacyEvent("a", 0, 1), nil), "is nil")
	assert.ErrorContains(t, f.put(legacyEvent("a", 0, 1), legacyEvent("a", 0, 2)), "put twice")
	assert.ErrorContains(t, f.put(legacyEvent("a/b", 0, 1)), "invalid name")
	assert.Empty(t, f.all())
}
