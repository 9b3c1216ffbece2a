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

// podSubresource is the binding or the eviction subresource.
type podSubresource struct {
	endpoint
}

func (a podSubresource) Create(ctx context.Context, name string, obj runtime.Object, _ rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	if obj.(metav1.Object).GetName() != name {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("name in URL does not match name in the %s object", a.subresource))
	}
	var err error
	switch action := obj.(type) {
	case *corev1.Binding:
		err = a.bind(ctx, action, options)
	case *policyv1.Eviction:
		deletion := ptr.Deref(action.DeleteOptions, metav1.DeleteOptions{})
		deletion.DryRun = append(deletion.DryRun, options.DryRun...)
		_, _, err = a.delete(ctx, name, &deletion)
	}
	return withStatus[runtime.Object](&metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusCreated}, err)
}

func (a podSubresource) bind(ctx context.Context, binding *corev1.Binding, options *metav1.CreateOptions) error {
	if binding.Target.Name == "" {
		return apierrors.NewInvalid(corev1.SchemeGroupVersion.WithKind("Binding").GroupKind(), binding.Name,
			field.ErrorList{field.Required(field.NewPath("target", "name"), "")})
	}
	return a.modify(ctx, binding.Name, &metav1.UpdateOptions{DryRun: options.DryRun}, func(obj runtime.Object) error {
		pod := obj.(*corev1.Pod)
		if pod.Spec.NodeName != "" {
			return apierrors.NewConflict(corev1.Resource("pods/binding"), pod.Name, fmt.Errorf("pod %s is already assigned to node %q", pod.Name, pod.Spec.NodeName))
		}
		pod.Spec.NodeName = binding.Target.Name
		return nil
	})
}
