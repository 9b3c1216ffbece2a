package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/logbook/logbook/store/dynamic"
)

// namespaces is -n and -A.
type namespaces struct {
	one string
	all bool
}

func (n *namespaces) addFlags(cmd *cobra.Command, byDefault string) {
	usage := "the namespace"
	if byDefault == metav1.NamespaceAll {
		usage += " (default all)"
	}
	cmd.Flags().StringVarP(&n.one, "namespace", "n", byDefault, usage)
	cmd.Flags().BoolVarP(&n.all, "all-namespaces", "A", false, "every namespace, whatever -n says")
}

func (n *namespaces) chosen() string {
	if n.all {
		return metav1.NamespaceAll
	}
	return n.one
}

// noteNone explains an empty table.
func (c *console) noteNone(what, namespace string) {
	if namespace == metav1.NamespaceAll {
		c.note("No %s found.", what)
	} else {
		c.note("No %s found in the namespace %s. Pass -A to look in all.", what, namespace)
	}
}

// selection is the flags and arguments that pick objects, as kubectl has them.
type selection struct {
	namespaces
	labels, fields string
}

func (s *selection) addFlags(cmd *cobra.Command, defaultNamespace string) {
	s.namespaces.addFlags(cmd, defaultNamespace)
	cmd.Flags().StringVarP(&s.labels, "selector", "l", "", "a label selector, such as app=web,tier!=cache")
	cmd.Flags().StringVar(&s.fields, "field-selector", "", "kubectl's fields, or any by their paths, such as status.phase!=Running")
}

// query takes "RESOURCE,... [NAME]" or "RESOURCE/NAME", or nothing.
func (s *selection) query(args []string) dynamic.Query {
	q := dynamic.Query{Namespace: s.chosen(), LabelSelector: s.labels, FieldSelector: s.fields}
	if len(args) > 0 {
		var resources string
		resources, q.Name = resourceAndName(args)
		q.Resources = strings.Split(resources, ",")
	}
	return q
}

func resourceAndName(args []string) (resource, name string) {
	if len(args) > 1 {
		return args[0], args[1]
	}
	if isKeyPrefix := strings.HasPrefix(args[0], "/"); isKeyPrefix {
		return args[0], ""
	}
	resource, name, _ = strings.Cut(args[0], "/")
	return resource, name
}

// skipEncrypted narrows a query of all resources to those that can be read, and says so.
func (c *console) skipEncrypted(inventory dynamic.Inventory, q *dynamic.Query) {
	var encrypted, plain []string
	for _, r := range inventory.Resources {
		switch {
		case r.ClusterScoped && q.Namespace != "":
		case r.Encrypted:
			encrypted = append(encrypted, r.String())
		default:
			plain = append(plain, r.KeyPrefix)
		}
	}
	if len(encrypted) > 0 && len(plain) > 0 {
		q.Resources = plain
		c.note("Warning: leaving out what is encrypted: %s.", strings.Join(encrypted, ", "))
	}
}

// qualifiedName is what kubectl prints for -o name, such as "deployment.apps/web".
func qualifiedName(obj *unstructured.Unstructured) string {
	return fmt.Sprintf("%s/%s", strings.ToLower(obj.GroupVersionKind().GroupKind().String()), obj.GetName())
}
