package fake

import (
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store/fake/internal/kinds"
)

// WithAdmission has admit see each T that is created, seeded or updated, but not
// through a subresource. It stands in for a webhook, or for the defaulting and
// validation of a built-in kind. T may be *unstructured.Unstructured, for all kinds.
//
// admit may alter obj. old is nil for a creation. An error refuses the write:
// as it is if it is an API status, and otherwise as a 403. A panic is logged, and is a 500.
func WithAdmission[T codec.Object](admit func(obj, old T) error) Option {
	h := hook{goType: reflect.TypeFor[T]()}
	if admit != nil {
		h.admit = func(obj, old runtime.Object) error {
			previous, _ := old.(T)
			return admit(obj.(T), previous)
		}
	}
	return Option{func(s *settings) { s.hooks = append(s.hooks, h) }}
}

type hook struct {
	goType reflect.Type
	admit  func(obj, old runtime.Object) error
}

func (s settings) admission() (func(kind schema.GroupVersionKind, obj, old runtime.Object) error, error) {
	hookKinds := make([]schema.GroupVersionKind, len(s.hooks)) // empty for a hook that sees every kind
	for i, h := range s.hooks {
		var err error
		switch {
		case h.admit == nil || h.goType.Kind() != reflect.Pointer:
			err = errors.New("it needs a function of pointers to objects")
		case h.goType != reflect.TypeFor[*unstructured.Unstructured]():
			hookKinds[i], err = s.kindOf(h.empty())
		}
		if err != nil {
			return nil, fmt.Errorf("WithAdmission: %w", err)
		}
	}
	return func(kind schema.GroupVersionKind, obj, old runtime.Object) error {
		for i, h := range s.hooks {
			if hookKinds[i] != kind && !hookKinds[i].Empty() {
				continue
			}
			if err := h.run(kind, obj, old); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

func (h hook) empty() runtime.Object {
	return reflect.New(h.goType.Elem()).Interface().(runtime.Object)
}

// run leaves obj alone unless the hook alters its copy, as converting can add and lose fields.
func (h hook) run(kind schema.GroupVersionKind, obj, old runtime.Object) error {
	seen, err := h.copyOf(kind, obj)
	if err == nil && old != nil {
		old, err = h.copyOf(kind, old)
	}
	if err != nil {
		return err
	}
	before := seen.DeepCopyObject()
	if err := h.admit(seen, old); err != nil || equality.Semantic.DeepEqual(before, seen) {
		return err
	}
	return assign(obj, seen)
}

func (h hook) copyOf(kind schema.GroupVersionKind, obj runtime.Object) (runtime.Object, error) {
	copied := h.empty()
	err := assign(copied, obj.DeepCopyObject())
	copied.GetObjectKind().SetGroupVersionKind(kind)
	return copied, err
}

// assign gives target the content of source, whatever Go type each has.
func assign(target, source runtime.Object) error {
	return kinds.Edit(target, func(u *unstructured.Unstructured) (err error) {
		u.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(source)
		return err
	})
}

func isNil(obj runtime.Object) bool {
	value := reflect.ValueOf(obj)
	return obj == nil || value.Kind() == reflect.Pointer && value.IsNil()
}
