package series_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	eventsv1 "k8s.io/api/events/v1"

	"github.com/logbook/logbook/store/series"
)

func TestARelatedObjectOfUnknownKindIsLeftOut(t *testing.T) {
	f := inMemory(t, series.Config{})
	r := f.recorder()
	for range 3 {
		r.Eventf(web, &unregistered{}, "Normal", "Bound", "Bind", "")
	}
	require.NoError(t, r.Close())
	assert.EqualValues(t, 3, series.Count(f.only()))
	assert.Nil(t, f.only().Related)
}

func TestWhatTheRecorderStoresIsUnchangedAndValidAfterJSON(t *testing.T) {
	invalid := func(bytes int) string { return strings.Repeat("a\xff", bytes/2) }
	for name, c := range map[string]struct {
		instance, reason, action, note, annotation string
	}{
		"a note":        {note: invalid(800)},
		"a long note":   {note: invalid(4000)},
		"a reason":      {reason: invalid(126)},
		"an action":     {action: invalid(126)},
		"an instance":   {instance: invalid(126)},
		"an annotation": {annotation: invalid(10)},
	} {
		t.Run(name, func(t *testing.T) {
			f := inMemory(t, series.Config{})
			r, err := f.events.NewRecorder(series.Reporter{Controller: reporter.Controller, Instance: "i" + c.instance})
			require.NoError(t, err)
			annotations := map[string]string{"key": c.annotation}
			r.AnnotatedEventf(web, nil, annotations, "Normal", "R"+c.reason, "A"+c.action, "%s", c.note)
			require.NoError(t, r.Close())
			assert.Equal(t, c.annotation, annotations["key"], "the argument is untouched")

			stored := series.ToV1(f.only())
			text, err := json.Marshal(stored)
			require.NoError(t, err)
			var sent eventsv1.Event
			require.NoError(t, json.Unmarshal(text, &sent))
			assert.Equal(t, stored.String(), sent.String())
			assert.Contains(t, sent.String(), "a\uFFFDa")
			sent.ResourceVersion = ""
			inMemory(t, series.Config{}).createV1(&sent)
		})
	}
}

func TestOnlyV1RefusesAnUnqualifiedFinalizer(t *testing.T) {
	const refusal = `metadata.finalizers[1]: Invalid value: "cleanup": name is neither a standard finalizer name nor is it fully qualified`
	f, ctx, event := inMemory(t, series.Config{}), t.Context(), v1Event("a", 0, 1)
	event.Finalizers = []string{"example.com/cleanup", "cleanup"}
	assert.ErrorContains(t, errorOf(f.events.V1().Create(ctx, event)), refusal)
	assert.ErrorContains(t, errorOf(f.events.Sink().Create(ctx, event)), refusal)
	f.create(series.ToCore(event))
	event.Labels = map[string]string{"seen": "yes"}
	assert.ErrorContains(t, errorOf(f.events.V1().Update(ctx, event)), refusal)

	event.Finalizers = []string{"example.com/cleanup", "kubernetes", "orphan"}
	assert.NoError(t, errorOf(f.events.V1().Update(ctx, event)))
}
