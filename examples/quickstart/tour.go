package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store"
)

// tour is the steps of the quickstart, in order.
type tour struct {
	dir   string
	out   io.Writer
	input []*corev1.Event

	db     *store.DB
	events *store.Collection[*corev1.Event]

	loaded  string        // the version just after loading
	watched *corev1.Event // the last that a watch has sent
}

func (t *tour) open() error {
	db, err := store.Open(t.dir)
	if err != nil {
		return err
	}
	t.db = db
	t.events, err = store.NewCollection(db, store.Resource[*corev1.Event]{APIVersion: "v1", Name: "events", TTL: time.Hour})
	if err != nil {
		return errors.Join(err, db.Close())
	}
	return nil
}

func (t *tour) load(ctx context.Context) (err error) {
	for _, event := range t.input {
		event.ResourceVersion = "" // the store gives its own
		if _, err := t.events.Create(ctx, event); err != nil {
			return fmt.Errorf("storing %q: %w", event.Name, err)
		}
	}
	t.loaded, err = t.db.ResourceVersion(ctx)
	t.say("Stored %d Events on disk. The database is at version %s.", len(t.input), t.loaded)
	return err
}

func (t *tour) watch(ctx context.Context) error {
	t.say("\nWatch from %s, while an Event is created and then repeats:", t.loaded)
	w, err := t.events.Watch(ctx, "", metav1.ListOptions{ResourceVersion: t.loaded})
	if err != nil {
		return err
	}
	defer w.Stop()

	event, err := t.events.Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "logbook.quickstart"},
		Reason:     "BackOff",
		Count:      1,
	})
	if err != nil {
		return err
	}
	event.Count++
	if _, err := t.events.Update(ctx, event); err != nil {
		return err
	}
	return errors.Join(t.receive(w), t.receive(w))
}

func (t *tour) list(ctx context.Context) error {
	t.say("\nList with version %s. The match chooses a snapshot, and filters nothing:", t.loaded)
	for _, match := range []metav1.ResourceVersionMatch{metav1.ResourceVersionMatchNotOlderThan, metav1.ResourceVersionMatchExact} {
		list, err := t.events.List(ctx, "", metav1.ListOptions{ResourceVersion: t.loaded, ResourceVersionMatch: match})
		if err != nil {
			return err
		}
		t.say("  %-12s  %d Events, at version %s", match, len(list.Items), list.ResourceVersion)
	}
	return nil
}

func (t *tour) changes(ctx context.Context) error {
	t.say("\nChanges since %s:", t.loaded)
	for change, err := range t.events.Changes(ctx, "", t.loaded) {
		if err != nil {
			return err
		}
		t.show(change.Type, change.Object)
		if change.Previous != nil {
			t.show("  was", change.Previous)
		}
	}
	return nil
}

func (t *tour) reopen(ctx context.Context) error {
	t.say("\nDelete it unwatched, close and reopen. The watch resumes from %s:", t.watched.ResourceVersion)
	if _, err := t.events.Delete(ctx, t.watched.Namespace, t.watched.Name, nil); err != nil {
		return err
	}
	if err := t.db.Close(); err != nil {
		return err
	}
	if err := t.open(); err != nil {
		return err
	}
	return t.receiveFrom(ctx, t.watched.ResourceVersion)
}

func (t *tour) compact(ctx context.Context) error {
	t.say("\nCompact to %s. A watch from %s is now too old:", t.watched.ResourceVersion, t.loaded)
	if err := t.db.Compact(ctx, t.watched.ResourceVersion); err != nil {
		return err
	}
	err := t.receiveFrom(ctx, t.loaded)
	var status *apierrors.StatusError
	if !errors.As(err, &status) || !apierrors.IsResourceExpired(status) {
		return errors.Join(errors.New("the watch should have expired"), err)
	}
	t.say("  ERROR %d  %v", status.Status().Code, status)
	return nil
}

func (t *tour) receiveFrom(ctx context.Context, version string) error {
	w, err := t.events.Watch(ctx, "", metav1.ListOptions{ResourceVersion: version})
	if err != nil {
		return err
	}
	defer w.Stop()
	return t.receive(w)
}

func (t *tour) receive(w watch.Interface) error {
	event, open := <-w.ResultChan()
	if !open {
		return errors.New("the watch has ended")
	}
	if event.Type == watch.Error {
		return apierrors.FromObject(event.Object)
	}
	t.watched = event.Object.(*corev1.Event)
	t.show(event.Type, t.watched)
	return nil
}

func (t *tour) show(what watch.EventType, e *corev1.Event) {
	t.say("  %-8s  %s/%s  count %d  version %s", what, e.Namespace, e.Name, e.Count, e.ResourceVersion)
}

func (t *tour) say(format string, args ...any) {
	_, _ = fmt.Fprintf(t.out, format+"\n", args...)
}
