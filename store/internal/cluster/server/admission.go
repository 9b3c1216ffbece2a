package server

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/warning"

	"github.com/logbook/logbook/store/series"
)

// Hook is a user's function of admission.
type Hook struct {
	// Kind is what it sees, written in whatever version. If it is empty, it sees every object as it is written.
	Kind schema.GroupVersionKind
	// Run is given the objects in that version, and must not alter them. A mutating hook may return one to store instead.
	Run func(request admission.Attributes, kind schema.GroupVersionKind, obj, old runtime.Object) (altered runtime.Object, warnings []string, _ error)
}

// admitter is the admission chain: the control plane's plugins or a check of namespaces, and then the user's hooks.
// A seed stands for an object that was there before, so no plugin sees it.
type admitter struct {
	*mount
}

func (admitter) Handles(admission.Operation) bool {
	return true
}

func (a admitter) Admit(ctx context.Context, request admission.Attributes, objects admission.ObjectInterfaces) (err error) {
	defer a.server.recoverPanic(&err)
	isSeed, isOfResource := seedOf(ctx) != nil, request.GetSubresource() == ""
	createsObject := request.GetOperation() == admission.Create && isOfResource && a.kind.IsStored()
	if plugins := a.server.controlPlane; plugins != nil && !isSeed {
		err = plugins.Admit(ctx, request, objects)
	} else if createsObject {
		err = a.checkNamespace(request, isSeed)
	}
	switch {
	case err != nil:
		return asStatus(err)
	case createsObject && a.kind.Custom && a.server.isTerminating(a.kind):
		return a.forbid(request, errors.New("create not allowed while custom resource definition is terminating"))
	case request.GetOperation() == admission.Delete || !isOfResource:
		return nil
	}
	return a.runHooks(ctx, a.server.config.Mutators, request)
}

func (a admitter) Validate(ctx context.Context, request admission.Attributes, objects admission.ObjectInterfaces) (err error) {
	defer a.server.recoverPanic(&err)
	// The hooks go first, as the last plugin charges a quota.
	if err := a.runHooks(ctx, a.server.config.Validators, request); err != nil {
		return err
	}
	if plugins := a.server.controlPlane; plugins != nil && seedOf(ctx) == nil {
		return asStatus(plugins.Validate(ctx, request, objects))
	}
	return nil
}

func (a admitter) runHooks(ctx context.Context, hooks []Hook, request admission.Attributes) error {
	written := request.GetKind()
	for _, h := range hooks {
		switch {
		case h.Kind.Empty():
			h.Kind = written
		case h.Kind == written:
		case !a.areVersionsOfOneKind(h.Kind, written):
			continue
		case a.kind.Custom || a.kind.Upstream:
		case slices.ContainsFunc(hooks, func(other Hook) bool { return other.Kind == written }):
			continue
		case isEvents(a.kind):
		default:
			return apierrors.NewBadRequest(fmt.Sprintf("a hook of admission is for %s, and the fake cannot convert a built-in %s from %s: add a hook for that version, or use kubetest",
				h.Kind.GroupVersion(), written.Kind, written.GroupVersion()))
		}
		if err := a.runHook(ctx, h, request); err != nil {
			return asStatus(err)
		}
	}
	return nil
}

func (a admitter) areVersionsOfOneKind(hooked, written schema.GroupVersionKind) bool {
	k := a.server.KindOf(hooked)
	return k != nil && (hooked.GroupKind() == written.GroupKind() || isEvents(k) && isEvents(a.kind))
}

func (a admitter) runHook(ctx context.Context, h Hook, request admission.Attributes) error {
	scope := a.Endpoints[request.GetSubresource()].Scope
	convert := func(obj runtime.Object, to schema.GroupVersion) (runtime.Object, error) {
		if obj == nil || !a.kind.Upstream && h.Kind == scope.Kind {
			return obj, nil
		}
		if event, ok := obj.(*corev1.Event); ok && to == eventsv1.SchemeGroupVersion {
			return series.ToV1(event), nil
		}
		if event, ok := obj.(*eventsv1.Event); ok && to == corev1.SchemeGroupVersion {
			return series.ToCore(event), nil
		}
		if to.Version == runtime.APIVersionInternal {
			return scope.Convertor.ConvertToVersion(obj, runtime.InternalGroupVersioner) // of whatever group
		}
		return scope.Convertor.ConvertToVersion(obj, to)
	}
	obj, err := convert(request.GetObject(), h.Kind.GroupVersion())
	old, oldErr := convert(request.GetOldObject(), h.Kind.GroupVersion())
	if err := errors.Join(err, oldErr); err != nil {
		return err
	}

	altered, warnings, err := h.Run(request, h.Kind, obj, old)
	for _, text := range warnings {
		warning.AddWarning(ctx, "", text)
	}
	if status := apierrors.APIStatus(nil); err != nil && !errors.As(err, &status) {
		return a.forbid(request, err)
	}
	if err != nil || altered == nil {
		return err
	}
	altered, err = convert(altered, scope.HubGroupVersion)
	if err == nil {
		reflect.ValueOf(request.GetObject()).Elem().Set(reflect.ValueOf(altered).Elem())
	}
	return err
}

func (a admitter) forbid(request admission.Attributes, cause error) *apierrors.StatusError {
	return apierrors.NewForbidden(a.kind.Resource().GroupResource(), request.GetName(), cause)
}
