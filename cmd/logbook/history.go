package main

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/yaml"

	"github.com/logbook/logbook/store/dynamic"
)

type historyOptions struct {
	*console
	input         input
	namespace     string
	managedFields bool
	format        format
}

func historyCommand(c *console) *cobra.Command {
	h := &historyOptions{console: c}
	cmd := &cobra.Command{
		Use:   "history DIR RESOURCE NAME",
		Short: "Show how one object changed, as diffs",
		Long: `Show the oldest version that is kept of one object, and then each change as a
diff. It works for a deleted object too. With -o each version is a watch event.`,
		Example: `  logbook history ./data deployment web -n prod
  logbook history ./data node/worker-1 -o json`,
		Args: h.input.arguments(2, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			resource, name := resourceAndName(h.input.afterDir(args))
			if name == "" {
				return usagef("usage: %s", cmd.UseLine())
			}
			return c.view(cmd.Context(), &h.input, args, func(v dynamic.View) error { return h.show(cmd.Context(), v, resource, name) })
		},
	}
	h.input.addFlags(cmd)
	h.format.addFlag(cmd)
	cmd.Flags().StringVarP(&h.namespace, "namespace", "n", metav1.NamespaceDefault, "the namespace")
	cmd.Flags().BoolVar(&h.managedFields, "show-managed-fields", false, "keep metadata.managedFields in the diffs")
	return cmd
}

func (h *historyOptions) show(ctx context.Context, v dynamic.View, resource, name string) error {
	r, err := v.Find(ctx, resource)
	if err != nil {
		return err
	}
	err = h.print(v.History(ctx, resource, h.namespace, name))
	if apierrors.IsNotFound(err) && !r.ClusterScoped {
		return fmt.Errorf("%w in the namespace %s", err, h.namespace)
	}
	return err
}

func (h *historyOptions) print(history iter.Seq2[dynamic.Change, error]) error {
	if h.format != asText {
		return h.printWatchEvents(h.format, history)
	}
	started := false
	return forEach(history, func(change dynamic.Change) error {
		if started {
			h.say("")
		}
		started = true
		return h.printChange(change)
	})
}

func (h *historyOptions) printChange(change dynamic.Change) error {
	remark := ""
	if change.Type == watch.Modified && change.Previous == nil {
		remark = " (older versions have been compacted)"
	}
	h.say("%s at version %s, %s%s", change.Type, change.Object.GetResourceVersion(), timeText(change.Time), remark)
	if change.Type == watch.Deleted {
		return nil
	}
	before, err := h.diffable(change.Previous)
	if err != nil {
		return err
	}
	after, err := h.diffable(change.Object)
	if err != nil {
		return err
	}
	_, hunks, differ := strings.Cut(udiff.Unified("before", "after", before, after), "+++ after\n")
	if !differ {
		h.say(" (only managedFields or the stored format changed)")
	}
	for line := range strings.Lines(hunks) {
		h.say("%s", strings.TrimSuffix(line, "\n"))
	}
	return nil
}

// diffable returns the YAML of obj, less what changes with every write.
func (h *historyOptions) diffable(obj *unstructured.Unstructured) (string, error) {
	if obj == nil {
		return "", nil
	}
	obj = obj.DeepCopy()
	obj.SetResourceVersion("")
	if !h.managedFields {
		obj.SetManagedFields(nil)
	}
	text, err := h.marshal(asJSONLines, obj.Object, "")
	if err == nil {
		text, err = yaml.JSONToYAML(text)
	}
	return string(text), err
}
