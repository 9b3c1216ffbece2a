package store

import (
	"fmt"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// key returns the key of the object that a call names. A bad name is a 400.
func (c *Collection[T]) key(namespace, name string) (string, error) {
	if problem := nameProblem(name); problem != "" {
		return "", apierrors.NewBadRequest(fmt.Sprintf("invalid name %.64q: %s", name, problem))
	}
	if problem := c.namespaceProblem(namespace); problem != "" {
		return "", badNamespace(namespace, problem)
	}
	return c.join(namespace, name), nil
}

// keyOf returns the key of obj. A bad name is a 422.
func (c *Collection[T]) keyOf(obj T) (string, error) {
	namespace, name := obj.GetNamespace(), obj.GetName()
	var problems field.ErrorList
	if problem := nameProblem(name); problem != "" {
		problems = append(problems, field.Invalid(field.NewPath("metadata", "name"), name, problem))
	}
	if problem := c.namespaceProblem(namespace); problem != "" {
		problems = append(problems, field.Invalid(field.NewPath("metadata", "namespace"), namespace, problem))
	}
	if problems != nil {
		return "", apierrors.NewInvalid(schema.GroupKind{Group: c.group, Kind: c.resource.Kind}, name, problems)
	}
	return c.join(namespace, name), nil
}

// prefix returns what the keys in a namespace, or in all, begin with.
func (c *Collection[T]) prefix(namespace string) (string, error) {
	if namespace != "" {
		if problem := c.namespaceProblem(namespace); problem != "" {
			return "", badNamespace(namespace, problem)
		}
	}
	return c.join(namespace, ""), nil
}

func (c *Collection[T]) join(namespace, name string) string {
	if namespace == "" {
		return c.resource.KeyPrefix + name
	}
	return c.resource.KeyPrefix + namespace + "/" + name
}

// nameProblem applies the rule that every kind shares. Most kinds add their own.
func nameProblem(name string) string {
	const maxBytes = 1024
	switch {
	case name == "":
		return "must not be empty"
	case len(name) > maxBytes:
		return fmt.Sprintf("must be no more than %d bytes", maxBytes)
	case !utf8.ValidString(name):
		return "must be valid UTF-8"
	}
	return first(content.IsPathSegmentName(name))
}

func (c *Collection[T]) namespaceProblem(namespace string) string {
	switch {
	case c.resource.ClusterScoped && namespace == "":
		return ""
	case c.resource.ClusterScoped:
		return fmt.Sprintf("must be empty, as %s are cluster-scoped", c.resource.Name)
	case namespace == "":
		return fmt.Sprintf("must be set, as %s are namespaced", c.resource.Name)
	}
	return first(content.IsDNS1123Label(namespace))
}

func badNamespace(namespace, problem string) error {
	return apierrors.NewBadRequest(fmt.Sprintf("invalid namespace %.64q: %s", namespace, problem))
}

func first(problems []string) string {
	if len(problems) == 0 {
		return ""
	}
	return problems[0]
}
