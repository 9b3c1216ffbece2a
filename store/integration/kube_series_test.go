//go:build kubernetes

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/series"
)

func TestEventsFollowKubeAPIServersRules(t *testing.T) {
	ctx, config := t.Context(), startKubeAPIServer(t)
	speaking := func(contentType string) kubernetes.Interface {
		config := rest.CopyConfig(config)
		config.ContentType = contentType
		return kubernetes.NewForConfigOrDie(config)
	}
	asJSON, asProtobuf := speaking(runtime.ContentTypeJSON), speaking(runtime.ContentTypeProtobuf)
	newEvents := func(t *testing.T) *series.Events {
		db := must(store.OpenMemory())
		storetest.Cleanup(t, db)
		return must(series.New(db, series.Config{Strict: true}))
	}
	notUTF8 := func(bytes int) string { return strings.Repeat("a\xff", bytes/2) }

	t.Run("it takes what the recorder stores, as JSON", func(t *testing.T) {
		events := newEvents(t)
		recorder := must(events.NewRecorder(series.Reporter{Controller: prober.Controller, Instance: notUTF8(128)}))
		recorder.Eventf(probedPod, nil, "Normal", notUTF8(128), notUTF8(128), "%s", notUTF8(800))
		require.NoError(t, recorder.Close())
		stored := series.ToV1(must(events.Timeline(ctx, series.Query{}))[0])
		stored.ResourceVersion = ""
		created, err := asJSON.EventsV1().Events("default").Create(ctx, stored, metav1.CreateOptions{})
		require.NoError(t, err)
		assert.Equal(t, stored.Note, created.Note)
	})

	t.Run("the collections refuse what it refuses", func(t *testing.T) {
		events, theirs := newEvents(t), asProtobuf.EventsV1().Events("default")
		for i, c := range []struct {
			note, finalizer string
		}{
			{note: notUTF8(1024)}, {note: notUTF8(1026)},
			{finalizer: "cleanup"}, {finalizer: "example.com/cleanup"}, {finalizer: "kubernetes"}, {finalizer: "orphan"}, {finalizer: "foregroundDeletion"},
		} {
			event := &eventsv1.Event{
				ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("v1-", i), Finalizers: strings.Fields(c.finalizer)},
				EventTime:  metav1.NowMicro(), Regarding: *probedPod, Type: "Normal", Reason: "Tested", Action: "Test", Note: c.note,
				ReportingController: prober.Controller, ReportingInstance: prober.Instance,
			}
			requireSame := func(call string, want, got error) {
				require.Equal(t, apierrors.ReasonForError(want), apierrors.ReasonForError(got), "case %d, %s: %v; ours: %v", i, call, want, got)
				require.Equal(t, want == nil, got == nil)
			}
			_, want := theirs.Create(ctx, event, metav1.CreateOptions{})
			_, got := events.V1().Create(ctx, event)
			requireSame("create", want, got)

			event.Name = fmt.Sprint("core-", i)
			_, want = asProtobuf.CoreV1().Events("default").Create(ctx, series.ToCore(event), metav1.CreateOptions{})
			_, got = events.Core().Create(ctx, series.ToCore(event))
			requireSame("create as core/v1", want, got)

			event.Labels = map[string]string{"seen": "yes"}
			_, want = theirs.Update(ctx, event, metav1.UpdateOptions{})
			_, got = events.V1().Update(ctx, event)
			if event.Note != notUTF8(1026) { // that one does not exist
				requireSame("update", want, got)
			}
		}
	})
}
