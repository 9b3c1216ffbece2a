package server

import (
	"context"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/utils/ptr"
)

// podAction is the storage of the binding or the eviction subresource.
type podAction struct {
	partStorage
	mount       *mount
	subresource string
}

func (a podAction) PreserveRequestObjectMetaSystemFieldsOnSubresourceCreate() bool {
	return a.subresource == "binding"
}

func (a podAction) Create(ctx context.Context, name string, obj runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	if obj.(metav1.Object).GetName() != name {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("name in URL does not match name in the %s object", a.subresource))
	}
	err := validate(ctx, obj)
	if err != nil {
		return nil, err
	}
	switch action := obj.(type) {
	case *corev1.Binding:
		err = a.bind(ctx, action, options)
	case *policyv1.Eviction:
		deletion := ptr.Deref(action.DeleteOptions, metav1.DeleteOptions{})
		deletion.DryRun = append(deletion.DryRun, options.DryRun...)
		_, _, err = a.mount.delete(ctx, name, rest.ValidateAllObjectFunc, &deletion)
	}
	return &metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusCreated}, err
}

func (a podAction) bind(ctx context.Context, binding *corev1.Binding, options *metav1.CreateOptions) error {
	if binding.Target.Name == "" {
		return apierrors.NewInvalid(corev1.SchemeGroupVersion.WithKind("Binding").GroupKind(), binding.Name,
			field.ErrorList{field.Required(field.NewPath("target", "name"), "")})
	}
	return endpoint{a.mount, a.subresource}.modify(ctx, binding.Name, &metav1.UpdateOptions{DryRun: options.DryRun}, func(obj runtime.Object) error {
		pod := obj.(*corev1.Pod)
		if err := checkBindable(pod, binding); err != nil {
			return apierrors.NewConflict(corev1.Resource("pods/binding"), pod.Name, err)
		}
		pod.Spec.NodeName = binding.Target.Name
		return nil
	})
}

func checkBindable(pod *corev1.Pod, binding *corev1.Binding) error {
	switch {
	case binding.UID != "" && binding.UID != pod.UID, binding.ResourceVersion != "" && binding.ResourceVersion != pod.ResourceVersion:
		return fmt.Errorf("the binding is for another UID or resourceVersion than pod %s has", pod.Name)
	case pod.DeletionTimestamp != nil:
		return fmt.Errorf("pod %s is being deleted, cannot be assigned to a host", pod.Name)
	case pod.Spec.NodeName != "":
		return fmt.Errorf("pod %s is already assigned to node %q", pod.Name, pod.Spec.NodeName)
	case len(pod.Spec.SchedulingGates) > 0:
		return fmt.Errorf("pod %s has non-empty .spec.schedulingGates", pod.Name)
	}
	return nil
}
