package model

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"pgregory.net/rapid"

	"github.com/logbook/logbook/store"
)

// modelConsumer has yet to handle the objects in existing, and then the changes after rev.
type modelConsumer struct {
	existing []string
	rev      int
	hasBegun bool
}

// Consume handles some of the changes that are due, and fails at the next.
func (m *machine) Consume(t *rapid.T) {
	c := m.consumer
	if c == nil || !c.hasBegun && c.rev < m.model.floor {
		c = &modelConsumer{rev: m.model.head()}
		for _, item := range m.model.list(filter{}, c.rev) {
			c.existing = append(c.existing, "ADDED "+item)
		}
	}
	due := slices.Concat(c.existing, m.model.events(filter{}, c.rev))
	if len(due) == 0 {
		t.Skip("the consumer would wait")
	}
	handled := rapid.IntRange(0, len(due)-1).Draw(t, "handled")
	var got []string
	err := m.events.Consume(t.Context(), "model", func(_ *store.Tx, change store.Change[*corev1.Event]) error {
		got = append(got, fmt.Sprint(change.Type, " ", describeObject(change.Object)))
		if len(got) > handled {
			return os.ErrInvalid
		}
		c.advance(change.Object)
		return nil
	})
	m.consumer = c
	if c.rev < m.model.floor {
		require.True(t, apierrors.IsResourceExpired(err), "%v", err)
		require.Empty(t, got)
		require.NoError(t, m.events.DeleteConsumer(t.Context(), "model"))
		m.consumer = nil
		return
	}
	require.Equal(t, os.ErrInvalid, err)
	require.Equal(t, due[:handled+1], got)
}

func (c *modelConsumer) advance(handled *corev1.Event) {
	c.hasBegun = true
	if len(c.existing) > 0 {
		c.existing = c.existing[1:]
		return
	}
	c.rev, _ = strconv.Atoi(handled.ResourceVersion)
}
