package kinds

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// The functions that the table of traits names.

func validateIPAddressName(name string, _ bool) []string {
	if address, err := netip.ParseAddr(name); err != nil || address.String() != name {
		return []string{"must be an IP address in canonical form"}
	}
	return nil
}

func validateCronJobName(name string, prefix bool) []string {
	const longest = 52 // a Job's name adds 11 characters, and must fit in a label
	if len(name) > longest {
		return []string{fmt.Sprintf("must be no more than %d characters", longest)}
	}
	return validation.NameIsDNSSubdomain(name, prefix)
}

func setPendingPhase(obj, old runtime.Object, _ string) {
	if old == nil {
		statusOf(obj).FieldByName("Phase").SetString("Pending")
	}
}

func preparePod(obj, old runtime.Object, subresource string) {
	setPendingPhase(obj, old, subresource)
	if subresource == "status" { // old kubelets lose them
		obj.(*corev1.Pod).OwnerReferences = old.(*corev1.Pod).OwnerReferences
	}
}

func validateSecret(_ context.Context, obj, old runtime.Object) field.ErrorList {
	if old == nil {
		return nil
	}
	is, was := obj.(*corev1.Secret), old.(*corev1.Secret)
	return append(validation.ValidateImmutableField(is.Type, was.Type, field.NewPath("type")),
		checkUnchangedIf(was.Immutable, map[string][2]any{"immutable": {is.Immutable, was.Immutable}, "data": {is.Data, was.Data}})...)
}

func validateConfigMap(_ context.Context, obj, old runtime.Object) field.ErrorList {
	if old == nil {
		return nil
	}
	is, was := obj.(*corev1.ConfigMap), old.(*corev1.ConfigMap)
	return checkUnchangedIf(was.Immutable,
		map[string][2]any{"immutable": {is.Immutable, was.Immutable}, "data": {is.Data, was.Data}, "binaryData": {is.BinaryData, was.BinaryData}})
}

// checkUnchangedIf takes the new and the old value of each field.
func checkUnchangedIf(immutable *bool, fields map[string][2]any) (problems field.ErrorList) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if ptr.Deref(immutable, false) && !equality.Semantic.DeepEqual(fields[name][0], fields[name][1]) {
			problems = append(problems, field.Forbidden(field.NewPath(name), "field is immutable when `immutable` is set"))
		}
	}
	return problems
}

func validateNamespace(_ context.Context, obj, _ runtime.Object) (problems field.ErrorList) {
	for _, name := range obj.(*corev1.Namespace).Spec.Finalizers {
		path := field.NewPath("spec", "finalizers")
		problems = slices.Concat(problems, validation.ValidateFinalizerName(string(name), path), checkFinalizerIsQualified(string(name), path))
	}
	return problems
}

func validatePhase(obj runtime.Object) field.ErrorList {
	namespace, want := obj.(*corev1.Namespace), corev1.NamespaceActive
	if namespace.DeletionTimestamp != nil {
		want = corev1.NamespaceTerminating
	}
	if namespace.Status.Phase == want {
		return nil
	}
	return field.ErrorList{field.Invalid(field.NewPath("status", "Phase"), namespace.Status.Phase, fmt.Sprintf("must be %q, to agree with deletionTimestamp", want))}
}

func prepareNamespace(obj, old runtime.Object, subresource string) {
	namespace := obj.(*corev1.Namespace)
	defaultNamespace(namespace) // a generated name comes after defaulting
	switch {
	case old == nil:
		namespace.Status.Phase = corev1.NamespaceActive
		if !slices.Contains(namespace.Spec.Finalizers, corev1.FinalizerKubernetes) {
			namespace.Spec.Finalizers = append(namespace.Spec.Finalizers, corev1.FinalizerKubernetes)
		}
	case subresource != "finalize":
		namespace.Spec.Finalizers = old.(*corev1.Namespace).Spec.Finalizers
	}
}

func establishDefinition(obj, _ runtime.Object, subresource string) {
	if subresource == "" {
		Establish(obj.(*crdv1.CustomResourceDefinition))
	}
}

// Establish does to a CRD's status what a real server's controllers do soon after each write.
func Establish(crd *crdv1.CustomResourceDefinition) {
	crd.Status = *crd.Status.DeepCopy() // it is shared with the old object
	crd.Status.AcceptedNames = crd.Spec.Names
	if version, err := apihelpers.GetCRDStorageVersion(crd); err == nil && !apihelpers.IsStoredVersion(crd, version) {
		crd.Status.StoredVersions = append(crd.Status.StoredVersions, version)
	}
	if len(crd.Status.Conditions) == 0 {
		since := crd.CreationTimestamp
		crd.Status.Conditions = []crdv1.CustomResourceDefinitionCondition{
			{Type: crdv1.NamesAccepted, Status: crdv1.ConditionTrue, LastTransitionTime: since, Reason: "NoConflicts", Message: "no conflicts found"},
			{Type: crdv1.Established, Status: crdv1.ConditionTrue, LastTransitionTime: since, Reason: "InitialNamesAccepted", Message: "the initial names have been accepted"},
		}
	}
}

func validateDefinition(ctx context.Context, obj, old runtime.Object) field.ErrorList {
	var internal [2]apiextensions.CustomResourceDefinition
	for i, external := range []runtime.Object{obj, old} {
		if external == nil {
			return crdvalidation.ValidateCustomResourceDefinition(ctx, &internal[0])
		}
		crd := external.(*crdv1.CustomResourceDefinition).DeepCopy() // converting alters it
		if err := crdv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(crd, &internal[i], nil); err != nil {
			return field.ErrorList{field.Invalid(field.NewPath("spec"), field.OmitValueType{}, err.Error())}
		}
	}
	return crdvalidation.ValidateCustomResourceDefinitionUpdate(ctx, &internal[0], &internal[1])
}
