package store

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// key returns the key of the object that a call names. A bad name is a 400.
func (c *Collection[T]) key(namespace, name string) (string, error) {
	if problem := catalogue.NameProblem(name); problem != "" {
		return "", apierrors.NewBadRequest(fmt.Sprintf("invalid name %.64q: %s", name, problem))
	}
	if problem := c.namespaceProblem(namespace); problem != "" {
		return "", badNamespace(namespace, problem)
	}
	return c.joinKey(namespace, name), nil
}

// keyOf returns the key of obj. A bad name is a 422.
func (c *Collection[T]) keyOf(obj T) (string, error) {
	return c.joinKey(obj.GetNamespace(), obj.GetName()), c.handle.Description.CheckNames(obj)
}

// prefix returns what the keys in a namespace, or in all, begin with.
func (c *Collection[T]) prefix(namespace string) (string, error) {
	if namespace != "" {
		if problem := c.namespaceProblem(namespace); problem != "" {
			return "", badNamespace(namespace, problem)
		}
	}
	return c.joinKey(namespace, ""), nil
}

func (c *Collection[T]) joinKey(namespace, name string) string {
	if namespace == "" {
		return c.resource.KeyPrefix + name
	}
	return c.resource.KeyPrefix + namespace + "/" + name
}

func (c *Collection[T]) namespaceProblem(namespace string) string {
	return c.handle.Description.NamespaceProblem(namespace)
}

func badNamespace(namespace, problem string) error {
	return apierrors.NewBadRequest(fmt.Sprintf("invalid namespace %.64q: %s", namespace, problem))
}
