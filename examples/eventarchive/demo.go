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
	"k8s.io/client-go/kubernetes"

	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

// demonstrate archives two clusters, which report the same Events and then lose them.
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
	for _, name := range []string{"east", "west"} {
		cluster, startErr := fake.Start()
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, cluster.Close()) }()
		sources = append(sources, mirror.Source{Name: name, Config: cluster.Config()})
	}
	a, err := openArchive(o, sources, out)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.db.Close()) }()
	if err := a.mirror.WaitForSync(ctx); err != nil {
		return err
	}

	for i, source := range sources {
		version, err := reportAndForget(ctx, source, int32(i+2))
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

// reportAndForget generates a Pod's Events, one series of them under three names, and
// deletes them, as a cluster does after an hour. It returns the cluster's version then.
func reportAndForget(ctx context.Context, source mirror.Source, repeats int32) (version string, err error) {
	client, err := kubernetes.NewForConfig(source.Config)
	if err != nil {
		return "", err
	}
	events, now := client.CoreV1().Events("prod"), metav1.Now()
	started := corev1.Event{Type: corev1.EventTypeNormal, Reason: "Started", Message: "Started container web", Count: 1}
	failing := corev1.Event{Type: corev1.EventTypeWarning, Reason: "BackOff", Message: "Back-off restarting failed container", Count: repeats}
	for i, event := range []corev1.Event{started, failing, failing, failing} {
		event.Name, event.FirstTimestamp, event.LastTimestamp = fmt.Sprint("web-0.", i), now, now
		event.InvolvedObject = corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: "prod", Name: "web-0"}
		if _, err := events.Create(ctx, &event, metav1.CreateOptions{}); err != nil {
			return "", err
		}
	}
	if err := events.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
		return "", err
	}
	left, err := events.List(ctx, metav1.ListOptions{})
	return left.GetResourceVersion(), err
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
