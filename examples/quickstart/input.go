package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
)

// sample is generated: it comes from no real cluster.
//
//go:embed events.json
var sample []byte

const saveCommand = `"kubectl get events -A -o json"`

func readEvents(ctx context.Context, args []string, out io.Writer) ([]*corev1.Event, error) {
	if len(args) == 0 {
		return collectEvents(ctx, dynamic.Read("the sample", sample), out)
	}
	if len(args) > 1 || strings.HasPrefix(args[0], "-") {
		return nil, errors.New("usage: quickstart [events.json], where the file is from " + saveCommand)
	}
	events, err := collectEvents(ctx, dynamic.Reader{}.ReadPath(args[0]), out)
	if err != nil {
		return nil, fmt.Errorf("%w; save it with %s", err, saveCommand)
	}
	return events, nil
}

// collectEvents imports the entries into a scratch database, which keeps the last
// state of each Event and converts those of events.k8s.io.
func collectEvents(ctx context.Context, entries iter.Seq2[dynamic.Entry, error], out io.Writer) (events []*corev1.Event, err error) {
	db, err := store.OpenMemory(store.WithSizeLimit(math.MaxInt64))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	report, err := dynamic.Import(ctx, db, onlyEvents(entries), dynamic.ImportOptions{})
	if err != nil {
		return nil, err
	}
	for _, warning := range report.Warnings {
		_, _ = fmt.Fprintf(out, "Warning: %s.\n", warning)
	}
	for obj, err := range dynamic.Objects(ctx, db, dynamic.Query{}) {
		if err != nil {
			return nil, err
		}
		event := &corev1.Event{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, event); err != nil {
			return nil, err
		}
		events = append(events, event)
	}
	return events, nil
}

// onlyEvents passes over other kinds, such as a cluster-info dump has. It is an error if there are only those.
func onlyEvents(entries iter.Seq2[dynamic.Entry, error]) iter.Seq2[dynamic.Entry, error] {
	return func(yield func(dynamic.Entry, error) bool) {
		var firstOther error
		found := false
		for entry, err := range entries {
			if err == nil && !isEvent(entry.Object.GroupVersionKind()) {
				firstOther = cmp.Or(firstOther, fmt.Errorf("%s: it is of kind %q in %q, and there is no Event", entry.Position, entry.Object.GetKind(), entry.Object.GetAPIVersion()))
				continue
			}
			found = true
			if !yield(entry, err) {
				return
			}
		}
		if !found && firstOther != nil {
			yield(dynamic.Entry{}, firstOther)
		}
	}
}

func isEvent(kind schema.GroupVersionKind) bool {
	return kind.Kind == "Event" && (kind.Group == corev1.GroupName || kind.Group == eventsv1.GroupName)
}
