package server

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/admission"
)

// admitter is the admission chain: namespaces, terminating CRDs, and the user's hooks.
type admitter struct {
	*mount
}

func (admitter) Handles(operation admission.Operation) bool {
	return operation == admission.Create || operation == admission.Update
}

func (a admitter) Admit(ctx context.Context, request admission.Attributes, _ admission.ObjectInterfaces) (err error) {
	defer a.server.recoverPanic(&err)
	if !a.Handles(request.GetOperation()) || request.GetSubresource() != "" {
		return nil
	}
	if request.GetOperation() == admission.Create && a.kind.IsStored() {
		if err := a.checkNamespace(request, seedOf(ctx) != nil); err != nil {
			return asStatus(err)
		}
		if a.kind.Custom && a.server.isTerminating(a.kind) {
			return a.forbid(request, errors.New("create not allowed while custom resource definition is terminating"))
		}
	}

	err = a.server.config.Admit(a.kind.GroupVersionKind(), request.GetObject(), request.GetOldObject())
	if status := apierrors.APIStatus(nil); err == nil || errors.As(err, &status) {
		return asStatus(err)
	}
	return a.forbid(request, err)
}

func (a admitter) forbid(request admission.Attributes, cause error) *apierrors.StatusError {
	return apierrors.NewForbidden(a.kind.Resource().GroupResource(), request.GetName(), cause)
}
