package model

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store"
)

// Resource has one field and one label that are indexed, and one of each that is not.
func Resource() store.Resource[*corev1.Event] {
	return store.Resource[*corev1.Event]{
		APIVersion: "v1",
		Name:       "events",
		Fields: map[string]func(*corev1.Event) string{
			"reason": func(e *corev1.Event) string { return e.Reason },
			"type":   func(e *corev1.Event) string { return e.Type },
		},
		IndexedFields: []string{"reason"},
		IndexedLabels: []string{"app"},
	}
}

// NewEvent returns an Event that has only a name.
func NewEvent(namespace, name string) *corev1.Event {
	return &corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

// Describe writes a watch event as "ADDED a@2", "BOOKMARK @7" or "ERROR 410".
// The bookmark that ends the initial events is "END @7".
func Describe(event watch.Event) string {
	if status, ok := event.Object.(*metav1.Status); ok {
		return fmt.Sprint(event.Type, " ", status.Code)
	}
	e := event.Object.(*corev1.Event)
	if e.Annotations[metav1.InitialEventsAnnotationKey] == "true" {
		event.Type = "END"
	}
	return fmt.Sprint(event.Type, " ", e.Name, "@", e.ResourceVersion)
}

// Receive fails if the watch stays silent.
func Receive(t require.TestingT, w watch.Interface) (event watch.Event, open bool) {
	select {
	case event, open = <-w.ResultChan():
	case <-time.After(30 * time.Second):
		require.Fail(t, "the watch sent nothing")
	}
	return event, open
}

// Next fails if the watch closes or stays silent.
func Next(t require.TestingT, w watch.Interface) watch.Event {
	event, open := Receive(t, w)
	require.True(t, open, "the watch has closed")
	return event
}
