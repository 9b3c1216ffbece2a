package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
)

type getOptions struct {
	*console
	selection selection
	at        string
	format    format
}

func getCommand(c *console) *cobra.Command {
	g := &getOptions{console: c}
	cmd := &cobra.Command{
		Use:   "get DIR RESOURCE[,RESOURCE...] [NAME]",
		Short: "Show objects, as they are or as they were",
		Long: `Show objects, as they are or as they were at a version. Name a resource as you
would to kubectl; "logbook stats DIR" lists them.`,
		Example: `  logbook get ./data pods -A -l app=web
  logbook get ./data pods -n prod --field-selector status.phase!=Running
  logbook get ./data deploy/web -n prod --at 1200 -o yaml`,
		Args: arguments(2, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.read(args[0], func(db *store.DB) error { return g.get(cmd.Context(), db, args[1:]) })
		},
	}
	g.selection.addFlags(cmd, metav1.NamespaceDefault)
	g.format.addFlag(cmd, asNames)
	cmd.Flags().StringVar(&g.at, "at", "", "show the database as it was at this `version`")
	return cmd
}

func (g *getOptions) get(ctx context.Context, db *store.DB, args []string) error {
	q := g.selection.query(args)
	q.At = g.at
	shape, err := shapeOf(ctx, db, q.Resources)
	if err != nil {
		return err
	}
	if !shape.namespaced {
		q.Namespace = ""
	}
	objects := dynamic.Objects(ctx, db, q)
	if q.Name != "" {
		objects = atLeastOne(objects, notFound(q))
	}

	switch isOneObject := q.Name != "" && !shape.several && (q.Namespace != "" || !shape.namespaced); {
	case g.format == asText:
		return g.printTable(objects, q, shape)
	case g.format == asNames:
		return forEach(objects, func(obj *unstructured.Unstructured) error {
			g.say("%s", qualifiedName(obj))
			return nil
		})
	case isOneObject:
		return forEach(objects, func(obj *unstructured.Unstructured) error { return g.printDocument(g.format, obj.Object) })
	}
	return printList(g.console, g.format, objectMaps(objects))
}

func (g *getOptions) printTable(objects iter.Seq2[*unstructured.Unstructured, error], q dynamic.Query, shape resourceShape) error {
	showNamespace := shape.namespaced && q.Namespace == ""
	shown := func(cells ...string) []string {
		if showNamespace {
			return cells
		}
		return cells[1:]
	}
	var rows [][]string
	progress := g.startProgress("Reading")
	err := forEach(counting(objects, progress), func(obj *unstructured.Unstructured) error {
		name := obj.GetName()
		if shape.several {
			name = qualifiedName(obj)
		}
		rows = append(rows, shown(obj.GetNamespace(), name, obj.GetResourceVersion(), timeText(obj.GetCreationTimestamp().Time)))
		return nil
	})
	progress.stop()
	g.table(shown("NAMESPACE", "NAME", "VERSION", "CREATED"), rows)
	if err == nil && len(rows) == 0 {
		g.noteNone("objects", q.Namespace)
	}
	return err
}

// resourceShape is what the form of the output depends on.
type resourceShape struct {
	namespaced bool // at least one of the resources is
	several    bool
}

func shapeOf(ctx context.Context, db *store.DB, names []string) (resourceShape, error) {
	shape := resourceShape{several: len(names) > 1}
	for _, name := range names {
		switch r, err := dynamic.Find(ctx, db, name); {
		case apierrors.IsNotFound(err): // a category, or a mistake that the query will report
			shape = resourceShape{namespaced: true, several: true}
		case err != nil:
			return shape, err
		case !r.ClusterScoped:
			shape.namespaced = true
		}
	}
	return shape, nil
}

func notFound(q dynamic.Query) error {
	message := fmt.Sprintf("%s %q not found", strings.Join(q.Resources, ","), q.Name)
	if q.Namespace != "" {
		message += " in the namespace " + q.Namespace
	}
	if q.At != "" {
		message += " at version " + q.At
	}
	return errors.New(message)
}
