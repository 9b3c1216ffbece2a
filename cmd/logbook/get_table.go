package main

import (
	"iter"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store/dynamic"
)

// objectTable is what get prints by default.
type objectTable struct {
	*table
	namespace                           string
	showEvent, showNamespace, showKinds bool
}

func (g *getOptions) newObjectTable(q dynamic.Query, shape resourceShape) objectTable {
	t := objectTable{namespace: q.Namespace, showEvent: g.watchEvents, showNamespace: shape.namespaced && q.Namespace == "", showKinds: shape.several}
	t.table = g.newTable(t.shown("EVENT", "NAMESPACE", "NAME", "VERSION", "CREATED")...)
	return t
}

func (t objectTable) shown(event, namespace string, rest ...string) (cells []string) {
	if t.showEvent {
		cells = append(cells, event)
	}
	if t.showNamespace {
		cells = append(cells, namespace)
	}
	return append(cells, rest...)
}

func (t objectTable) row(event watch.EventType, obj *unstructured.Unstructured) []string {
	name := obj.GetName()
	if t.showKinds {
		name = qualifiedName(obj)
	}
	return t.shown(string(event), obj.GetNamespace(), name, obj.GetResourceVersion(), timeText(obj.GetCreationTimestamp().Time))
}

func (t objectTable) list(objects iter.Seq2[*unstructured.Unstructured, error]) error {
	var rows [][]string
	progress := t.startProgress("Reading")
	err := forEach(counting(objects, progress), func(obj *unstructured.Unstructured) error {
		rows = append(rows, t.row(watch.Added, obj))
		return nil
	})
	progress.stop()
	t.print(rows...)
	if err == nil && len(rows) == 0 {
		t.noteNone("objects", t.namespace)
	}
	return err
}
