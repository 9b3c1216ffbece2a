package fake

import (
	"errors"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store/internal/cluster/kinds"
	"github.com/logbook/logbook/store/internal/cluster/server"
)

// WithAdmission has admit see each T that is created, seeded or updated, in any version of
// its kind, but not through a subresource. It stands in for a mutating webhook, or for the
// defaulting of a built-in kind. T may be *unstructured.Unstructured, for all kinds.
//
// admit may alter obj. old is nil for a creation. An error refuses the write:
// as it is if it is an API status, and otherwise as a 403. A panic is logged, and is a 500.
// It runs before a name is generated and before the object is checked: see [WithValidation].
func WithAdmission[T codec.Object](admit func(obj, old T) error) Option {
	h := hook{goType: reflect.TypeFor[T]()}
	if admit != nil {
		h.run = func(_ admission.Attributes, kind schema.GroupVersionKind, obj, old runtime.Object) (runtime.Object, []string, error) {
			seen, previous, err := copiesOf[T](kind, obj, old)
			if err != nil {
				return nil, nil, err
			}
			// The object is left alone unless the copy is altered, as converting can add and lose fields.
			before := seen.DeepCopyObject()
			if err := admit(seen, previous); err != nil || equality.Semantic.DeepEqual(before, seen) {
				return nil, nil, err
			}
			altered := obj.DeepCopyObject()
			return altered, nil, assign(altered, seen)
		}
	}
	return newOption(func(s *settings) { s.mutators = append(s.mutators, h) })
}

// Write is what a function of [WithValidation] sees.
type Write[T codec.Object] struct {
	// Verb is create, update or delete. A patch is an update, or a creation.
	Verb string
	// Subresource is empty, or such as "status".
	Subresource string
	// Object is as it would be stored, and nil for a deletion. Old is nil for a creation.
	Object, Old T
	DryRun      bool
}

// WithValidation has validate see each write of a T last of all, with its final name and its defaults.
// It stands in for a validating webhook, and also sees deletions and subresources. A subresource
// with a kind of its own, such as a Scale or an Eviction, goes to the function for that kind.
//
// The warnings go to the client, with an error too. The rest is as for [WithAdmission].
func WithValidation[T codec.Object](validate func(Write[T]) (warnings []string, err error)) Option {
	h := hook{goType: reflect.TypeFor[T]()}
	if validate != nil {
		h.run = func(request admission.Attributes, kind schema.GroupVersionKind, obj, old runtime.Object) (_ runtime.Object, warnings []string, err error) {
			w := Write[T]{Verb: strings.ToLower(string(request.GetOperation())), Subresource: request.GetSubresource(), DryRun: request.IsDryRun()}
			w.Object, w.Old, err = copiesOf[T](kind, obj, old)
			if err == nil {
				warnings, err = validate(w)
			}
			return nil, warnings, err
		}
	}
	return newOption(func(s *settings) { s.validators = append(s.validators, h) })
}

type hook struct {
	goType reflect.Type
	run    func(admission.Attributes, schema.GroupVersionKind, runtime.Object, runtime.Object) (runtime.Object, []string, error)
}

func (s settings) serverHooks(hooks []hook) ([]server.Hook, error) {
	all := make([]server.Hook, len(hooks))
	for i, h := range hooks {
		if h.run == nil || h.goType.Kind() != reflect.Pointer {
			return nil, errors.New("it needs a function of pointers to objects")
		}
		all[i].Run = h.run
		if h.goType == reflect.TypeFor[*unstructured.Unstructured]() {
			continue
		}
		kind, err := s.kindOf(reflect.New(h.goType.Elem()).Interface().(runtime.Object))
		if err != nil {
			return nil, err
		}
		all[i].Kind = kind
	}
	return all, nil
}

// copiesOf returns each object as a T, or nil for nil.
func copiesOf[T codec.Object](kind schema.GroupVersionKind, obj, old runtime.Object) (_, _ T, err error) {
	var copies [2]T
	for i, original := range []runtime.Object{obj, old} {
		if original != nil {
			copies[i] = reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
			err = errors.Join(err, assign(copies[i], original.DeepCopyObject()))
			copies[i].GetObjectKind().SetGroupVersionKind(kind)
		}
	}
	return copies[0], copies[1], err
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
