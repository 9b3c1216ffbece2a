package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/dynamic"
)

// sample is generated: it comes from no real cluster.
//
//go:embed events.json
var sample []byte

const saveCommand = `"kubectl get events -A -o json"`

func readEvents(args []string) ([]*corev1.Event, error) {
	if len(args) == 0 {
		return parseEvents("the sample", sample)
	}
	if len(args) > 1 || strings.HasPrefix(args[0], "-") {
		return nil, errors.New("usage: quickstart [events.json], where the file is from " + saveCommand)
	}
	data, err := os.ReadFile(args[0])
	if err != nil {
		return nil, err
	}
	events, err := parseEvents(args[0], data)
	if err != nil {
		return nil, fmt.Errorf("%w; save it with %s", err, saveCommand)
	}
	return events, nil
}

func parseEvents(name string, content []byte) (events []*corev1.Event, err error) {
	for entry, err := range dynamic.Read(name, content) {
		if err != nil {
			return nil, err
		}
		if kind := entry.Object.GroupVersionKind(); kind != corev1.SchemeGroupVersion.WithKind("Event") {
			return nil, fmt.Errorf("%s: it is of kind %q in %q, and not a core/v1 Event", entry.Position, kind.Kind, kind.GroupVersion())
		}
		event := &corev1.Event{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(entry.Object.Object, event); err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Position, err)
		}
		events = append(events, event)
	}
	return events, nil
}
