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

// endpoint is a resource or a subresource, as upstream's handlers take it. Its storage
// has the methods for its verbs, and checkRoute lets no other verb through.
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

func (e endpoint) storage() rest.Storage {
	return e.storages[e.subresource]
}

func (e endpoint) New() runtime.Object {
	if e.kind.Upstream {
		return e.storage().New()
	}
	scope := e.Endpoints[e.subresource].Scope
	obj, err := scope.Creater.New(scope.Kind)
	invariant.NoError(err, "a scope can create its own kind")
	return obj
}

func (e endpoint) NewList() runtime.Object {
	return e.storage().(rest.Lister).NewList()
}

func (e endpoint) ConvertToTable(ctx context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	return withStatus(e.storage().(rest.TableConvertor).ConvertToTable(ctx, obj, options))
}

func (e endpoint) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	return withStatus(e.storage().(rest.Getter).Get(ctx, name, options))
}

func (e endpoint) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	return withStatus(e.storage().(rest.Lister).List(ctx, options))
}

func (e endpoint) Watch(ctx context.Context, options *internalversion.ListOptions) (watch.Interface, error) {
	return withStatus(e.storage().(rest.Watcher).Watch(ctx, options))
}

// Create generates a name as the registry would, but from the server's seed.
func (e endpoint) Create(ctx context.Context, obj runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	const attempts = 8
	creater, asked := e.storage().(rest.Creater), obj.(metav1.Object)
	if err := e.makeWayForSeed(ctx, asked); err != nil {
		return nil, err
	}
	if asked.GetName() != "" || asked.GetGenerateName() == "" || !e.kind.IsStored() {
		return withStatus(creater.Create(ctx, obj, validate, options))
	}
	for attempt := 1; ; attempt++ {
		named := obj.DeepCopyObject()
		named.(metav1.Object).SetName(e.server.random.name(asked.GetGenerateName()))
		created, err := creater.Create(ctx, named, validate, options)
		if !apierrors.IsAlreadyExists(err) || attempt == attempts {
			return withStatus(created, err)
		}
	}
}

func (e endpoint) Update(
	ctx context.Context, name string, update rest.UpdatedObjectInfo,
	validateCreate rest.ValidateObjectFunc, validateUpdate rest.ValidateObjectUpdateFunc, forceCreate bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	obj, created, err := e.storage().(rest.Updater).Update(ctx, name, update, validateCreate, validateUpdate, forceCreate, options)
	return obj, created, asStatus(err)
}

func (e endpoint) Delete(ctx context.Context, name string, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions) (runtime.Object, bool, error) {
	obj, gone, err := e.storage().(rest.GracefulDeleter).Delete(ctx, name, validate, options)
	return obj, gone, asStatus(err)
}

func (e endpoint) DeleteCollection(
	ctx context.Context, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions, selection *internalversion.ListOptions,
) (runtime.Object, error) {
	return withStatus(e.storage().(rest.CollectionDeleter).DeleteCollection(ctx, validate, options, selection))
}

// action is a subresource that is posted to, such as a binding.
type action struct {
	endpoint
}

func (a action) Create(ctx context.Context, name string, obj runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	return withStatus(a.storage().(rest.NamedCreater).Create(ctx, name, obj, validate, options))
}

// PreserveRequestObjectMetaSystemFieldsOnSubresourceCreate keeps the UID that a binding has as its precondition.
func (a action) PreserveRequestObjectMetaSystemFieldsOnSubresourceCreate() bool {
	preserver, ok := a.storage().(rest.SubresourceObjectMetaPreserver)
	return ok && preserver.PreserveRequestObjectMetaSystemFieldsOnSubresourceCreate()
}
