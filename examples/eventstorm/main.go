// Eventstorm reports a storm of Events through Logbook's recorder, and shows
// what it cost and that none was lost. The Events are generated, and the
// database is in a temporary directory, removed at the end.
//
//	eventstorm [-occurrences 1000000] [-pods 1000]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/series"
)

func main() {
	occurrences := flag.Int("occurrences", 1_000_000, "how many to report")
	pods := flag.Int("pods", 1000, "how many Pods they are about")
	flag.Parse()
	if err := run(context.Background(), *occurrences, *pods, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "eventstorm:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, occurrences, pods int, out io.Writer) (err error) {
	if occurrences < 1 || pods < 1 {
		return fmt.Errorf("-occurrences is %d and -pods is %d: both must be at least 1", occurrences, pods)
	}
	dir, err := os.MkdirTemp("", "logbook-eventstorm-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	db, err := store.Open(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	events, err := series.New(db, series.Config{})
	if err != nil {
		return err
	}

	began := time.Now()
	if err := storm(events, occurrences, pods); err != nil {
		return err
	}
	took := time.Since(began)

	timeline, err := events.Timeline(ctx, series.Query{})
	if err != nil {
		return err
	}
	var counted int64
	for _, event := range timeline {
		counted += int64(series.Count(event))
	}
	stats := db.Stats()
	_, err = fmt.Fprintf(out, "Reported %d occurrences in %v, durably.\nStored %d Events whose counts add up to %d.\nThe database is at version %s and holds %d kB.\n",
		occurrences, took.Round(time.Millisecond), len(timeline), counted, stats.Revision, (stats.LiveBytes+stats.HistoryBytes)/1000)
	return err
}

// storm is a controller whose Pods all keep failing.
func storm(events *series.Events, occurrences, pods int) error {
	recorder, err := events.NewRecorder(series.Reporter{Controller: "example.com/prober"})
	if err != nil {
		return err
	}
	for i := range occurrences {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: fmt.Sprint("web-", i%pods)}}
		recorder.Eventf(pod, nil, corev1.EventTypeWarning, "Unhealthy", "Probe", "no answer on port %d", 8080)
	}
	return recorder.Close()
}
