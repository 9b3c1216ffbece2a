package server

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	storageerrors "k8s.io/apiserver/pkg/storage/errors"
	"k8s.io/apiserver/pkg/util/dryrun"

	"github.com/logbook/logbook/store/internal/cluster/collector"
)

// delete reports whether the object is gone. A namespace or a CRD is only marked,
// and is removed once it is empty.
func (m *mount) delete(ctx context.Context, name string, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions) (runtime.Object, bool, error) {
	switch m.kind.Resource() {
	case collector.Namespaces:
		if err := checkNamespaceDeletable(name); err != nil {
			return nil, false, err
		}
		obj, err := m.markDeleted(ctx, name, validate, options, func(obj runtime.Object) { markNamespace(obj.(*corev1.Namespace), options) })
		if err != nil || len(obj.(*corev1.Namespace).Spec.Finalizers) > 0 {
			return obj, false, err
		}
	case definitionsResource:
		obj, err := m.markDeleted(ctx, name, validate, options, markDefinition)
		return obj, false, err
	}
	return m.registry.Delete(ctx, name, validate, options)
}

// deleteEach is DeleteCollection for a kind that needs the extra steps of [mount.delete].
func (m *mount) deleteEach(ctx context.Context, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions, selection *internalversion.ListOptions) (runtime.Object, error) {
	list, err := m.registry.List(ctx, selection)
	if err != nil {
		return nil, err
	}
	return list, meta.EachListItem(list, func(obj runtime.Object) error {
		if _, _, err := m.delete(ctx, obj.(metav1.Object).GetName(), validate, options.DeepCopy()); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
}

func (m *mount) markDeleted(ctx context.Context, name string, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions, mark func(runtime.Object)) (runtime.Object, error) {
	key, err := m.registry.KeyFunc(ctx, name)
	if err != nil {
		return nil, err
	}
	now, err := m.server.now()
	if err != nil {
		return nil, err
	}
	update := storage.SimpleUpdate(func(obj runtime.Object) (runtime.Object, error) {
		if _, _, err := rest.BeforeDelete(m.registry.DeleteStrategy, ctx, obj, options); err != nil { // for the preconditions
			return nil, err
		}
		if err := validate(ctx, obj.DeepCopyObject()); err != nil {
			return nil, err
		}
		if marked := obj.(metav1.Object); marked.GetDeletionTimestamp() == nil {
			marked.SetDeletionTimestamp(&now)
			mark(obj)
		}
		return obj, nil
	})
	out := m.New()
	if err := m.registry.Storage.GuaranteedUpdate(ctx, key, out, false, nil, update, dryrun.IsDryRun(options.DryRun), nil); err != nil {
		return nil, storageerrors.InterpretUpdateError(err, m.kind.Resource().GroupResource(), name)
	}
	return out, nil
}

func markNamespace(namespace *corev1.Namespace, options *metav1.DeleteOptions) {
	namespace.Status.Phase = corev1.NamespaceTerminating
	if options.PropagationPolicy == nil {
		return
	}
	for policy, finalizer := range map[metav1.DeletionPropagation]string{
		metav1.DeletePropagationOrphan: metav1.FinalizerOrphanDependents, metav1.DeletePropagationForeground: metav1.FinalizerDeleteDependents,
	} {
		collector.RemoveFinalizer(namespace, finalizer)
		if policy == *options.PropagationPolicy {
			namespace.Finalizers = append(namespace.Finalizers, finalizer)
		}
	}
}

func markDefinition(obj runtime.Object) {
	crd := obj.(*crdv1.CustomResourceDefinition)
	if !slices.Contains(crd.Finalizers, crdv1.CustomResourceCleanupFinalizer) {
		crd.Finalizers = append(crd.Finalizers, crdv1.CustomResourceCleanupFinalizer)
	}
	apihelpers.SetCRDCondition(crd, crdv1.CustomResourceDefinitionCondition{
		Type: crdv1.Terminating, Status: crdv1.ConditionTrue, Reason: "InstanceDeletionPending",
	})
	apihelpers.FindCRDCondition(crd, crdv1.Terminating).LastTransitionTime = *crd.DeletionTimestamp
}
