package mirror

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/codec"
)

// ref names an object in its source.
type ref struct {
	types.NamespacedName
	uid types.UID
}

type action int

const (
	advance action = iota // only the position moves
	put
	remove
	drop // of an archive: delete the copy, in place of marking it
)

// change is one step in following a source.
type change struct {
	action action
	ref    ref
	object codec.Object // of a put, as the source gave it
	after  cursor
}

func isType[T codec.Object](obj runtime.Object) bool {
	_, is := obj.(T)
	return is
}

// putOf returns the change that stores an object of the source.
func (m *Mirror[T]) putOf(given runtime.Object) (change, error) {
	obj, hasMetadata := given.(codec.Object)
	if !hasMetadata || isNil(given) {
		return change{}, fmt.Errorf("the source sent a %T that is no object", given)
	}
	if _, unstructured := given.(runtime.Unstructured); !unstructured && !isType[T](given) {
		return change{}, fmt.Errorf("the source sent a %T, and the mirror holds %T", given, *new(T))
	}
	if kind := obj.GetObjectKind().GroupVersionKind(); !kind.Empty() && kind != m.kind {
		return change{}, fmt.Errorf("the source sent an object of %q, and the mirror holds %q", kind, m.kind)
	}
	name := types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
	return change{action: put, ref: ref{name, obj.GetUID()}, object: obj}, nil
}

// changeOf returns what a watch event that comes at a cursor asks for, or the error that it carries.
func (m *Mirror[T]) changeOf(event watch.Event, at cursor) (c change, err error) {
	if event.Type == watch.Error {
		if isNil(event.Object) {
			return c, errors.New("the source sent an ERROR with no status")
		}
		return c, apierrors.FromObject(event.Object)
	}
	c, err = m.putOf(event.Object)
	if err != nil {
		return c, err
	}
	version := c.object.GetResourceVersion()
	if version == "" {
		return c, fmt.Errorf("the source sent %s %q with no resourceVersion to resume from", event.Type, c.ref.NamespacedName)
	}
	c.after = at.after(event.Type, version)
	switch event.Type {
	case watch.Added, watch.Modified:
		return c, nil
	case watch.Deleted:
		return change{action: remove, ref: c.ref, after: c.after}, nil
	case watch.Bookmark:
		return change{action: advance, after: c.after}, nil
	}
	return c, fmt.Errorf("the source sent an event of the unknown type %q", event.Type)
}

// copyOf returns obj as a T with its origin set and its version cleared. The writer gives it its local name.
func (m *Mirror[T]) copyOf(source string, obj codec.Object) (T, error) {
	typed, isTyped := obj.(T)
	if obj.GetName() == "" {
		return typed, apierrors.NewBadRequest("the object has no name")
	}
	if isTyped {
		typed = codec.WithOwnMeta(typed)
	} else {
		typed = m.empty()
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.(runtime.Unstructured).UnstructuredContent(), typed); err != nil {
			return typed, apierrors.NewBadRequest(fmt.Sprintf("the object does not fit %T: %v", typed, err))
		}
	}
	setOrigin(typed, Origin{Source: source, Name: obj.GetName(), ResourceVersion: obj.GetResourceVersion()})
	typed.SetResourceVersion("")
	return typed, nil
}
