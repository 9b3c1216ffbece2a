package main

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/series"
)

// eventTable is what "kubectl get events" prints.
type eventTable struct{}

func (eventTable) ConvertToTable(_ context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	var t metav1.Table
	if o, ok := options.(*metav1.TableOptions); !ok || o == nil || !o.NoHeaders {
		for _, name := range []string{"Last Seen", "Type", "Reason", "Object", "Count", "Message"} {
			t.ColumnDefinitions = append(t.ColumnDefinitions, metav1.TableColumnDefinition{Name: name, Type: "string"})
		}
	}
	switch obj := obj.(type) {
	case metav1.ListInterface:
		t.ResourceVersion, t.Continue, t.RemainingItemCount = obj.GetResourceVersion(), obj.GetContinue(), obj.GetRemainingItemCount()
	case metav1.Object:
		t.ResourceVersion = obj.GetResourceVersion()
	}
	var err error
	t.Rows, err = table.MetaToTableRow(obj, eventCells)
	return &t, err
}

func eventCells(obj runtime.Object, _ metav1.Object, _, _ string) ([]any, error) {
	e, isCore := obj.(*corev1.Event)
	if !isCore {
		e = series.ToCore(obj.(*eventsv1.Event))
	}
	age := table.ConvertToHumanReadableDateType(metav1.NewTime(series.LastSeen(e)))
	subject := strings.ToLower(e.InvolvedObject.Kind) + "/" + e.InvolvedObject.Name
	return []any{age, e.Type, e.Reason, subject, int64(series.Count(e)), e.Message}, nil
}
