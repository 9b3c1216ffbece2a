package main

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store/series"
)

// series opens the same Events through the package that knows what they mean.
func (t *tour) series(ctx context.Context) error {
	const occurrences = 10_000
	t.say("\nRecord one Event %d times. The first two are written at once, and the rest together:", occurrences)
	events, err := series.New(t.db, series.Config{FlushInterval: time.Minute})
	if err != nil {
		return err
	}
	recorder, err := events.NewRecorder(series.Reporter{Controller: "example.com/quickstart"})
	if err != nil {
		return err
	}
	since, err := t.db.ResourceVersion(ctx)
	if err != nil {
		return err
	}

	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
	for range occurrences {
		recorder.Eventf(pod, nil, corev1.EventTypeWarning, "Unhealthy", "Probe", "no answer on port %d", 8080)
	}
	if err := recorder.Close(); err != nil {
		return err
	}

	for change, err := range events.Core().Changes(ctx, "default", since) {
		if err != nil {
			return err
		}
		t.say("  %-8s  %s  count %d  version %s", change.Type, change.Object.Reason, series.Count(change.Object), change.Object.ResourceVersion)
	}
	return nil
}
