package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store/dynamic"
)

type getOptions struct {
	*console
	input       input
	selection   selection
	at          string
	format      format
	watchEvents bool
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
  logbook get ./data deploy/web -n prod --at 1200 -o yaml
  logbook get ./data pods -A -w --output-watch-events`,
		Args: g.input.arguments(2, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			if g.watchEvents && (!g.input.watch || g.format == asNames) {
				return usagef("--output-watch-events needs -w, and does not go with -o name")
			}
			return c.view(cmd.Context(), &g.input, args, func(v dynamic.View) error { return g.get(cmd.Context(), v, g.input.afterDir(args)) })
		},
	}
	g.input.addFlags(cmd)
	g.input.addWatchFlag(cmd)
	g.selection.addFlags(cmd, metav1.NamespaceDefault)
	g.format.addFlag(cmd, asNames)
	cmd.Flags().StringVar(&g.at, "at", "", "show the database as it was at this `version`")
	cmd.Flags().BoolVar(&g.watchEvents, "output-watch-events", false, "with -w, say whether each object was added, modified or deleted")
	return cmd
}

func (g *getOptions) get(ctx context.Context, v dynamic.View, args []string) error {
	q := g.selection.query(args)
	q.At = g.at
	shape, err := shapeOf(ctx, v, q.Resources)
	if err != nil {
		return err
	}
	if !shape.namespaced {
		q.Namespace = ""
	}
	table := g.newObjectTable(q, shape)
	if g.input.watch {
		return g.watch(ctx, v, q, table)
	}
	objects := v.Objects(ctx, q)
	if q.Name != "" {
		objects = atLeastOne(objects, notFound(q))
	}

	switch isOneObject := q.Name != "" && !shape.several && (q.Namespace != "" || !shape.namespaced); {
	case g.format == asText:
		return table.list(objects)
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

// watch prints the objects and then each change, all as separate documents, as kubectl does.
func (g *getOptions) watch(ctx context.Context, v dynamic.View, q dynamic.Query, table objectTable) (err error) {
	q.At, err = g.input.pinVersion(ctx, v, q.At)
	if err != nil {
		return err
	}
	show := func(change dynamic.Change) error {
		switch {
		case g.format == asText:
			table.print(table.row(change.Type, change.Object))
		case g.format == asNames:
			g.say("%s", qualifiedName(change.Object))
		case g.watchEvents:
			return g.printWatchEvent(g.format, change)
		default:
			return g.printInStream(g.format, change.Object.Object)
		}
		return nil
	}
	if g.format == asText {
		err = table.list(v.Objects(ctx, q))
	} else {
		err = forEach(v.Objects(ctx, q), func(obj *unstructured.Unstructured) error {
			return show(dynamic.Change{Type: watch.Added, Object: obj})
		})
	}
	if err != nil {
		return err
	}
	return follow(g.console, v.Watch(ctx, q, q.At), show)
}

// resourceShape is what the form of the output depends on.
type resourceShape struct {
	namespaced bool // at least one of the resources is
	several    bool
}

func shapeOf(ctx context.Context, v dynamic.View, names []string) (resourceShape, error) {
	shape := resourceShape{several: len(names) > 1}
	for _, name := range names {
		switch r, err := v.Find(ctx, name); {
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
