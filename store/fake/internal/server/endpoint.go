package server

import (
	"context"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/logbook/logbook/store/internal/base/invariant"
)

// endpoint is a resource or a subresource, as upstream's handlers take it.
type endpoint struct {
	*mount
	subresource string
}

// asStatus gives any error the form in which a real server would send it. The
// handlers would do that too, but they would also log it.
func asStatus(err error) error {
	known, isStatus := err.(apierrors.APIStatus) // the handlers do not unwrap
	switch {
	case err == nil:
		return nil
	case isStatus: // unchanged, so that the handlers can recognise a write that was too large
		return err
	case errors.As(err, &known):
		return &apierrors.StatusError{ErrStatus: known.Status()}
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Message: err.Error()}}
}

func withStatus[T any](result T, err error) (T, error) {
	return result, asStatus(err)
}

func (e endpoint) New() runtime.Object {
	scope := e.Endpoints[e.subresource].Scope
	obj, err := scope.Creater.New(scope.Kind)
	invariant.NoError(err, "a scope can create its own kind")
	return obj
}

func (e endpoint) NewList() runtime.Object {
	return e.Rules.NewList()
}

func (e endpoint) ConvertToTable(ctx context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	return withStatus(e.registry.ConvertToTable(ctx, obj, options))
}

func (e endpoint) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	obj, err := e.registry.Get(ctx, name, options)
	if err == nil && e.subresource == "scale" {
		obj, err = e.Scale.Read(obj)
	}
	return withStatus(obj, err)
}

func (e endpoint) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	return withStatus(e.registry.List(ctx, options))
}

func (e endpoint) Watch(ctx context.Context, options *internalversion.ListOptions) (watch.Interface, error) {
	return withStatus(e.registry.Watch(ctx, options))
}

func (e endpoint) Create(ctx context.Context, obj runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	if !e.kind.IsStored() { // a review: defaulting and admission have filled in its status
		return obj, nil
	}
	return withStatus(e.registry.Create(ctx, obj, validate, options))
}

func (e endpoint) Update(
	ctx context.Context, name string, update rest.UpdatedObjectInfo,
	validateCreate rest.ValidateObjectFunc, validateUpdate rest.ValidateObjectUpdateFunc, forceCreate bool, options *metav1.UpdateOptions,
) (obj runtime.Object, created bool, err error) {
	switch e.subresource {
	case "":
		obj, created, err = e.registry.Update(ctx, name, update, validateCreate, validateUpdate, forceCreate, options)
	case "scale":
		obj, _, err = e.registry.Update(ctx, name, scaleUpdate{update, e.mount}, nil, nil, false, options)
		if err == nil {
			obj, err = e.Scale.Of(obj)
		}
	default:
		partial := *e.registry
		partial.UpdateStrategy = e.Endpoints[e.subresource].Strategy
		obj, _, err = partial.Update(ctx, name, update, validateCreate, validateUpdate, false, options)
	}
	return obj, created, asStatus(err)
}

// scaleUpdate turns an update of a Scale into an update of its parent.
type scaleUpdate struct {
	rest.UpdatedObjectInfo
	mount *mount
}

func (r scaleUpdate) UpdatedObject(ctx context.Context, parent runtime.Object) (runtime.Object, error) {
	return r.mount.Scale.Change(parent, func(scale runtime.Object) (runtime.Object, error) {
		return r.UpdatedObjectInfo.UpdatedObject(ctx, scale)
	})
}

func (e endpoint) Delete(ctx context.Context, name string, _ rest.ValidateObjectFunc, options *metav1.DeleteOptions) (runtime.Object, bool, error) {
	obj, gone, err := e.delete(ctx, name, options)
	return obj, gone, asStatus(err)
}

func (e endpoint) DeleteCollection(
	ctx context.Context, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions, selection *internalversion.ListOptions,
) (runtime.Object, error) {
	if e.kind.Resource() == definitionsResource {
		return withStatus(e.deleteEach(ctx, options, selection))
	}
	return withStatus(e.registry.DeleteCollection(ctx, validate, options, selection))
}
