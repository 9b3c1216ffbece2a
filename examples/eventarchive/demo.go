package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

// demonstrate archives two clusters, which report the same Events and then lose them.
// A collection in memory stands in for each.
func demonstrate(ctx context.Context, o options, out io.Writer) (err error) {
	if o.dir == "" {
		o.dir, err = os.MkdirTemp("", "logbook-eventarchive-")
		if err != nil {
			return err
		}
	} else if entries, _ := os.ReadDir(o.dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty: name the contexts to archive, or choose another -dir for the generated Events", o.dir)
	}
	var sources []mirror.Source
	var clusters []*store.Collection[*corev1.Event]
	for _, name := range []string{"east", "west"} {
		db, openErr := store.OpenMemory()
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, db.Close()) }()
		cluster, openErr := store.NewCollection(db, store.Resource[*corev1.Event]{APIVersion: "v1", Name: "events"})
		if openErr != nil {
			return openErr
		}
		clusters = append(clusters, cluster)
		sources = append(sources, mirror.Source{Name: name, ListerWatcher: cluster.ListWatch(metav1.NamespaceAll)})
	}
	a, err := openArchive(o, sources, out)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.db.Close()) }()
	if err := a.mirror.WaitForSync(ctx); err != nil {
		return err
	}

	for i, cluster := range clusters {
		version, err := reportAndDelete(ctx, cluster, int32(i+2))
		if err != nil {
			return err
		}
		if err := a.awaitVersion(ctx, i, version); err != nil {
			return err
		}
	}
	if _, err := a.events.Fold(ctx); err != nil { // a longer run does this each minute
		return err
	}
	if err := a.printTimeline(ctx); err != nil {
		return err
	}
	return a.backUp(ctx)
}

// reportAndDelete generates a Pod's Events, one series of them under three names, and
// deletes them, as a cluster does after an hour. It returns the cluster's version then.
func reportAndDelete(ctx context.Context, cluster *store.Collection[*corev1.Event], repeats int32) (version string, err error) {
	started := corev1.Event{Type: corev1.EventTypeNormal, Reason: "Started", Message: "Started container web", Count: 1}
	failing := corev1.Event{Type: corev1.EventTypeWarning, Reason: "BackOff", Message: "Back-off restarting failed container", Count: repeats}
	events, now := []corev1.Event{started, failing, failing, failing}, metav1.Now()
	for i := range events {
		event := &events[i]
		event.Namespace, event.Name, event.FirstTimestamp, event.LastTimestamp = "prod", fmt.Sprint("web-0.", i), now, now
		event.InvolvedObject = corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: "prod", Name: "web-0"}
		if _, err := cluster.Create(ctx, event); err != nil {
			return "", err
		}
	}
	for _, event := range events {
		deleted, err := cluster.Delete(ctx, event.Namespace, event.Name, nil)
		if err != nil {
			return "", err
		}
		version = deleted.ResourceVersion
	}
	return version, nil
}

// awaitVersion waits until a source's position, in order of name, is that of its last change.
func (a *archive) awaitVersion(ctx context.Context, source int, version string) error {
	return wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return a.mirror.Status()[source].ResourceVersion == version, nil
	})
}

func (a *archive) printTimeline(ctx context.Context) error {
	timeline, err := a.events.Timeline(ctx, series.Query{})
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, event := range timeline {
		fmt.Fprintf(&text, "  %s  %-7s  x%d  %s\n", mirror.OriginOf(event).Source, event.Reason, series.Count(event), event.Message)
	}
	_, err = fmt.Fprintf(a.out, "Two in-process clusters have each reported 4 generated Events, and deleted them. The archive has:\n%s", &text)
	return err
}
