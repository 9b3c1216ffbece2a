package main

import (
	"context"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/storage/names"
)

// strategy is the least that a registry needs. It checks names and nothing else.
type strategy struct {
	namespaced     bool
	createOnUpdate bool
	checkName      validation.ValidateNameFunc // nil for any name
}

func (s strategy) NamespaceScoped() bool { return s.namespaced }

func (s strategy) Validate(_ context.Context, obj runtime.Object) field.ErrorList {
	if s.checkName == nil {
		return nil
	}
	return validation.ValidateObjectMetaAccessor(obj.(metav1.Object), s.namespaced, s.checkName, field.NewPath("metadata"))
}

func (strategy) GenerateName(base string) string { return names.SimpleNameGenerator.GenerateName(base) }

func (strategy) Recognizes(kind schema.GroupVersionKind) bool { return scheme.Recognizes(kind) }
func (strategy) ObjectKinds(obj runtime.Object) ([]schema.GroupVersionKind, bool, error) {
	return scheme.ObjectKinds(obj)
}

func (s strategy) AllowCreateOnUpdate(context.Context) bool    { return s.createOnUpdate }
func (strategy) AllowUnconditionalUpdate(context.Context) bool { return true }

func (strategy) Canonicalize(runtime.Object)                                           {}
func (strategy) PrepareForCreate(context.Context, runtime.Object)                      {}
func (strategy) PrepareForUpdate(_ context.Context, _, _ runtime.Object)               {}
func (strategy) ValidateUpdate(_ context.Context, _, _ runtime.Object) field.ErrorList { return nil }
func (strategy) WarningsOnCreate(context.Context, runtime.Object) []string             { return nil }
func (strategy) WarningsOnUpdate(_ context.Context, _, _ runtime.Object) []string      { return nil }
