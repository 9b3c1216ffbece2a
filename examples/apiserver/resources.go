package main

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/server"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage"
	"github.com/logbook/logbook/store/series"
)

func installResources(s *server.GenericAPIServer, getter generic.RESTOptionsGetter, events *series.Events) error {
	// An ordinary registry, which knows nothing of Logbook.
	namespaces := newRegistry(corev1.Resource("namespaces"), &corev1.Namespace{}, &corev1.NamespaceList{},
		strategy{checkName: validation.ValidateNamespaceName})
	err := namespaces.CompleteWithOptions(&generic.StoreOptions{RESTOptions: getter})

	// Two that serve collections, which bring their validation, selectors and TTL.
	coreEvents := newRegistry(corev1.Resource("events"), &corev1.Event{}, &corev1.EventList{}, strategy{namespaced: true, createOnUpdate: true})
	v1Events := newRegistry(eventsv1.Resource("events"), &eventsv1.Event{}, &eventsv1.EventList{}, strategy{namespaced: true, createOnUpdate: true})
	coreEvents.TableConvertor, v1Events.TableConvertor = eventTable{}, eventTable{}
	if err := errors.Join(err, serve(coreEvents, getter, events.Core()), serve(v1Events, getter, events.V1())); err != nil {
		return err
	}

	return errors.Join(
		s.InstallLegacyAPIGroup(server.DefaultLegacyAPIPrefix, group(corev1.GroupName, map[string]rest.Storage{
			"namespaces": withShortName{namespaces, "ns"},
			"events":     withShortName{coreEvents, "ev"},
		})),
		s.InstallAPIGroup(group(eventsv1.GroupName, map[string]rest.Storage{"events": v1Events})),
		s.AddPostStartHook("default-namespace", func(hook server.PostStartHookContext) error { return ensureDefaultNamespace(hook, namespaces) }),
	)
}

func newRegistry(resource schema.GroupResource, object, list runtime.Object, rules strategy) *registry.Store {
	return &registry.Store{
		NewFunc:                   object.DeepCopyObject,
		NewListFunc:               list.DeepCopyObject,
		DefaultQualifiedResource:  resource,
		SingularQualifiedResource: schema.GroupResource{Group: resource.Group, Resource: strings.TrimSuffix(resource.Resource, "s")},
		CreateStrategy:            rules,
		UpdateStrategy:            rules,
		DeleteStrategy:            rules,
		TableConvertor:            rest.NewDefaultTableConvertor(resource),
	}
}

// serve puts r on a collection, and lets selectors name the collection's fields.
func serve[T codec.Object](r *registry.Store, getter generic.RESTOptionsGetter, collection *store.Collection[T]) error {
	resource := collection.Resource()
	selectable := func(field, value string) (string, string, error) {
		if resource.Fields[field] != nil {
			return field, value, nil
		}
		return runtime.DefaultMetaV1FieldSelectorConversion(field, value)
	}
	return errors.Join(
		scheme.AddFieldLabelConversionFunc(schema.FromAPIVersionAndKind(resource.APIVersion, resource.Kind), selectable),
		apistorage.Complete(r, getter, collection))
}

func group(name string, resources map[string]rest.Storage) *server.APIGroupInfo {
	info := server.NewDefaultAPIGroupInfo(name, scheme, metav1.ParameterCodec, codecs)
	info.VersionedResourcesStorageMap["v1"] = resources
	return &info
}

// withShortName gives a resource a short name for kubectl.
type withShortName struct {
	*registry.Store
	shortName string
}

func (a withShortName) ShortNames() []string {
	return []string{a.shortName}
}

func ensureDefaultNamespace(ctx context.Context, namespaces *registry.Store) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceDefault}}
	_, err := namespaces.Create(request.WithNamespace(ctx, metav1.NamespaceNone), namespace, nil, &metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) || errors.Is(err, store.ErrFull) || ctx.Err() != nil { // a hook that fails ends the process
		return nil
	}
	return err
}
