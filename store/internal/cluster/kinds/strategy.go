package kinds

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage/names"
)

// strategy serves every built-in kind. Their real ones are in k8s.io/kubernetes,
// which is not made to be imported.
type strategy struct {
	runtime.ObjectTyper
	names.NameGenerator
	traits
	kind        *Kind
	subresource string
	hasStatus   bool // as a subresource
}

func newStrategy(k *Kind, t traits, subresource string) strategy {
	hasStatus := slices.ContainsFunc(k.Subresources, func(sub metav1.APIResource) bool { return sub.Name == "status" })
	return strategy{Scheme(), names.SimpleNameGenerator, t, k, subresource, hasStatus}
}

func (s strategy) writesStatus() bool {
	return s.subresource == "status" || s.subresource == "approval"
}

func (s strategy) ignoredFields() ignoredFields {
	if !s.hasStatus {
		return nil
	}
	ignored := "status"
	if s.writesStatus() {
		ignored = "spec"
	}
	return ignoredFields{s.kind.GroupVersionKind().GroupVersion().String(): {ignored}}
}

func (s strategy) PrepareForCreate(_ context.Context, obj runtime.Object) {
	if s.hasStatus && !s.has(createsStatus) {
		statusOf(obj).SetZero()
	}
	if s.has(startsGeneration) {
		obj.(metav1.Object).SetGeneration(1)
	}
	if s.prepare != nil {
		s.prepare(obj, nil, "")
	}
}

func (s strategy) PrepareForUpdate(_ context.Context, obj, old runtime.Object) {
	// Either may have its kind unset, which must not count as a change.
	obj.GetObjectKind().SetGroupVersionKind(old.GetObjectKind().GroupVersionKind())

	switch {
	case s.writesStatus():
		was := specOf(old)
		for i, part := range specOf(obj) {
			part.Set(was[i])
		}
		if s.has(statusKeepsMetadata) {
			metav1.ResetObjectMetaForStatus(obj.(metav1.Object), old.(metav1.Object))
		} else if s.has(statusKeepsLabels) {
			obj.(metav1.Object).SetLabels(old.(metav1.Object).GetLabels())
		}
	case s.hasStatus:
		statusOf(obj).Set(statusOf(old))
	}
	if s.prepare != nil {
		s.prepare(obj, old, s.subresource)
	}
	if s.has(countsGeneration) && !s.writesStatus() && s.subresource != "binding" && s.isNewGeneration(obj, old) {
		obj.(metav1.Object).SetGeneration(old.(metav1.Object).GetGeneration() + 1)
	}
}

func (s strategy) isNewGeneration(obj, old runtime.Object) bool {
	is, was := obj.(metav1.Object), old.(metav1.Object)
	same := func(a, b reflect.Value) bool {
		return equality.Semantic.DeepEqual(a.Addr().Interface(), b.Addr().Interface())
	}
	return !slices.EqualFunc(specOf(obj), specOf(old), same) ||
		s.has(annotationsAreSpec) && !maps.Equal(is.GetAnnotations(), was.GetAnnotations()) ||
		s.has(labelsAreSpec) && !maps.Equal(is.GetLabels(), was.GetLabels())
}

func statusOf(obj runtime.Object) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName("Status")
}

// specOf returns all but the metadata and the status. Some kinds have no one Spec.
func specOf(obj runtime.Object) (parts []reflect.Value) {
	for field, value := range reflect.ValueOf(obj).Elem().Fields() {
		if !field.Anonymous && field.Name != "Status" {
			parts = append(parts, value)
		}
	}
	return parts
}

func (s strategy) Validate(ctx context.Context, obj runtime.Object) field.ErrorList {
	checkName := s.checkName
	if checkName == nil {
		checkName = validation.NameIsDNSSubdomain
	}
	if problems := validation.ValidateObjectMetaAccessor(obj.(metav1.Object), s.kind.Namespaced, checkName, field.NewPath("metadata")); len(problems) > 0 {
		return problems
	}
	return s.ValidateUpdate(ctx, obj, nil)
}

func (s strategy) ValidateUpdate(ctx context.Context, obj, old runtime.Object) (problems field.ErrorList) {
	if s.validate != nil && !s.writesStatus() {
		problems = s.validate(ctx, obj, old)
	}
	if s.validateStatus != nil && s.writesStatus() {
		problems = s.validateStatus(obj)
	}
	if s.has(allowsBareFinalizer) {
		return problems
	}
	for i, name := range obj.(metav1.Object).GetFinalizers() {
		problems = append(problems, checkFinalizerIsQualified(name, field.NewPath("metadata", "finalizers").Index(i))...)
	}
	return problems
}

func checkFinalizerIsQualified(name string, path *field.Path) field.ErrorList {
	standard := []string{string(corev1.FinalizerKubernetes), metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents}
	if strings.Contains(name, "/") || slices.Contains(standard, name) {
		return nil
	}
	return field.ErrorList{field.Invalid(path, name, "name is neither a standard finalizer name nor is it fully qualified")}
}

// CheckGracefulDelete leaves a Pod that is running on a node to that node's kubelet.
func (s strategy) CheckGracefulDelete(_ context.Context, obj runtime.Object, options *metav1.DeleteOptions) bool {
	pod, isPod := obj.(*corev1.Pod)
	if !isPod {
		return false
	}
	seconds := int64(corev1.DefaultTerminationGracePeriodSeconds)
	switch {
	case pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		seconds = 0
	case options.GracePeriodSeconds != nil:
		seconds = *options.GracePeriodSeconds
	case pod.Spec.TerminationGracePeriodSeconds != nil:
		seconds = *pod.Spec.TerminationGracePeriodSeconds
	}
	options.GracePeriodSeconds = &seconds
	return true
}

func (s strategy) DefaultGarbageCollectionPolicy(context.Context) rest.GarbageCollectionPolicy {
	switch {
	case s.kind.Kind == "Event":
		return rest.Unsupported
	case s.has(orphansByDefault):
		return rest.OrphanDependents
	}
	return rest.DeleteDependents
}

func (s strategy) NamespaceScoped() bool                         { return s.kind.Namespaced }
func (s strategy) AllowUnconditionalUpdate(context.Context) bool { return !s.has(needsResourceVersion) }
func (s strategy) AllowCreateOnUpdate(context.Context) bool {
	return s.has(createsOnUpdate) && s.subresource == ""
}

func (strategy) Canonicalize(runtime.Object)                                      {}
func (strategy) WarningsOnCreate(context.Context, runtime.Object) []string        { return nil }
func (strategy) WarningsOnUpdate(_ context.Context, _, _ runtime.Object) []string { return nil }
