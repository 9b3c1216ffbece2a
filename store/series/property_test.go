package series_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"pgregory.net/rapid"

	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/series"
)

func TestStoredCountsAddUpToTheOccurrences(outer *testing.T) {
	require.NoError(outer, flag.Set("rapid.checks", tier.Pick("20", "20", "1000"))) // with -short, rapid runs a fifth
	rapid.Check(outer, func(t *rapid.T) {
		m := &machine{f: onDisk(outer, series.Config{FlushInterval: time.Hour}), occurred: map[string]int32{}, clients: map[string]*client{}}
		defer func() { require.NoError(t, m.f.db.Close()) }()
		m.recorder = m.f.recorder()
		t.Repeat(rapid.StateMachineActions(m))
		m.Fold(t)
	})
}

// machine reports occurrences in every way there is. Its exported methods are the steps.
type machine struct {
	f        *fixture
	recorder *series.Recorder
	clients  map[string]*client
	occurred map[string]int32 // by reason
	// Counts are waiting in the recorder; or were written past the sink, and await a fold.
	waiting, unsettled bool
}

// client keeps an absolute count under one name, as client-go's broadcasters do.
type client struct {
	name, reason string
	legacy       bool
	first        int
	count        int32
}

var anyReason = rapid.SampledFrom([]string{"BackOff", "Unhealthy"})

func (c *client) event() *corev1.Event {
	event := series.ToCore(v1Event(c.name, c.first, c.count))
	if c.legacy {
		event = legacyEvent(c.name, c.first, c.count)
	}
	event.Reason = c.reason
	return event
}

// anyClient picks a client and has it count some more occurrences.
func (m *machine) anyClient(t *rapid.T) *client {
	name := fmt.Sprint("client", rapid.IntRange(0, 7).Draw(t, "client"))
	c := m.clients[name]
	if c == nil {
		c = &client{name: name, reason: anyReason.Draw(t, "reason"), legacy: rapid.Bool().Draw(t, "legacy")}
		c.first = 1000 * (rapid.IntRange(0, 3).Draw(t, "first")*8 + len(m.clients)) // so no two end at the same time
		m.clients[name] = c
	}
	more := rapid.Int32Range(1, 3).Draw(t, "more")
	c.count, m.occurred[c.reason] = c.count+more, m.occurred[c.reason]+more
	return c
}

func (m *machine) Check(t *rapid.T) {
	if !m.waiting && !m.unsettled {
		require.Equal(t, m.occurred, m.f.countsBy(byReason))
	}
}

func (m *machine) Record(t *rapid.T) {
	reason := anyReason.Draw(t, "reason")
	for range rapid.IntRange(1, 5).Draw(t, "times") {
		m.recorder.Eventf(web, nil, "Warning", reason, "Restart", "")
		m.occurred[reason]++
	}
	m.waiting = true
}

func (m *machine) Flush(t *rapid.T) {
	require.NoError(t, m.recorder.Flush(t.Context()))
	m.waiting = false
}

func (m *machine) PatchThroughASink(t *rapid.T) {
	c := m.anyClient(t)
	event := c.event()
	for range rapid.IntRange(1, 2).Draw(t, "deliveries") {
		reply, err := m.patch(t, c, event)
		if apierrors.IsNotFound(err) {
			reply, err = m.f.events.LegacySink().Create(event)
		}
		require.NoError(t, err)
		require.Equal(t, c.name, reply.Name)
		require.Equal(t, c.count, series.Count(reply))
	}
}

func (m *machine) patch(t *rapid.T, c *client, event *corev1.Event) (*corev1.Event, error) {
	last := series.LastSeen(event)
	switch {
	case c.legacy:
		return m.f.events.LegacySink().Patch(event, fmt.Appendf(nil, `{"count": %d, "lastTimestamp": %q}`, c.count, last.Format(time.RFC3339)))
	case c.count == 1:
		return m.f.events.LegacySink().Patch(event, []byte("{}"))
	}
	reply, err := m.f.events.Sink().Patch(t.Context(), series.ToV1(event), seriesPatch(c.count, last))
	return series.ToCore(reply), err
}

func (m *machine) WritePastTheSink(t *rapid.T) {
	event := m.anyClient(t).event()
	_, err := m.f.events.Core().Update(t.Context(), event)
	if apierrors.IsNotFound(err) {
		_, err = m.f.events.Core().Create(t.Context(), event)
	}
	require.NoError(t, err)
	m.unsettled = true
}

func (m *machine) Fold(t *rapid.T) {
	m.Flush(t)
	m.f.fold()
	m.unsettled = false
	m.Check(t)
	keys := slices.Collect(maps.Keys(m.f.countsBy(series.DefaultKey)))
	require.Len(t, m.f.all(), len(keys))

	revision := m.f.revision()
	require.Zero(t, m.f.fold().Folded)
	require.Equal(t, revision, m.f.revision())
}

func (m *machine) Reopen(t *rapid.T) {
	require.NoError(t, m.recorder.Close())
	m.f.reopen()
	m.recorder, m.waiting = m.f.recorder(), false
}
