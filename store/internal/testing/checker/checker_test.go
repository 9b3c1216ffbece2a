package checker_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/checker"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

func openMemory() (*store.DB, error) {
	return store.OpenMemory(checker.Options()...)
}

func TestReplicasOfOneDatabasePass(t *testing.T) {
	db, err := openMemory()
	require.NoError(t, err)
	shared := func() (*store.DB, error) { return db, nil }

	report, err := checker.Run(t.Context(), checker.Config{Replicas: []func() (*store.DB, error){shared, shared}, Seed: 1, Clients: 4, Calls: 300})
	require.NoError(t, err)
	assert.GreaterOrEqual(t, report.Answered, 4*300)
	assert.Positive(t, report.Events)
}

func TestADisturbanceThatFailsEndsTheRun(t *testing.T) {
	_, err := checker.Run(t.Context(), checker.Config{
		Replicas: []func() (*store.DB, error){openMemory}, Clients: 1, Calls: 1,
		Disturb: func(context.Context) error { return assert.AnError },
	})
	assert.ErrorIs(t, err, assert.AnError)
}
