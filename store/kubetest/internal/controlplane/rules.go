package controlplane

import (
	"path"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/logbook/logbook/store/internal/cluster/kinds"
)

// rulesOf sets the handlers up for a kind as upstream's installer does. It takes from the catalog's storages only what all clusters share.
func rulesOf(k *kinds.Kind, group genericapiserver.APIGroupInfo) (*kinds.Rules, error) {
	rules := &kinds.Rules{Endpoints: map[string]kinds.Endpoint{}, PatchTypes: kinds.BuiltinPatchTypes}
	subresources := []string{""}
	for _, sub := range k.Subresources {
		subresources = append(subresources, sub.Name)
	}
	schemas := map[schema.GroupVersionKind]managedfields.TypeConverter{}
	for _, subresource := range subresources {
		storage := group.VersionedResourcesStorageMap[k.Version][path.Join(k.Name, subresource)]
		_, connects := storage.(rest.Connecter)
		if _, streams := storage.(rest.GetterWithOptions); connects || streams {
			continue
		}
		scope := scopeOf(k, subresource, group, storage)
		if schemas[scope.Kind] == nil {
			made, err := newTypeConverter(group.Scheme, k.Name, scope.Kind)
			if err != nil {
				return nil, err
			}
			schemas[scope.Kind] = made
		}
		manager, err := managedfields.NewDefaultFieldManager(
			schemas[scope.Kind], scope.UnsafeConvertor, group.Scheme, group.Scheme, scope.Kind, scope.HubGroupVersion, subresource, resetFieldsOf(storage))
		if err != nil {
			return nil, err
		}
		scope.FieldManager, rules.Endpoints[subresource] = manager, kinds.Endpoint{Scope: scope}
	}
	return rules, nil
}

func scopeOf(k *kinds.Kind, subresource string, group genericapiserver.APIGroupInfo, storage rest.Storage) *handlers.RequestScope {
	body, _ := k.Endpoint(subresource)
	scope := k.NewScope(subresource, schema.GroupVersionKind{Group: body.Group, Version: body.Version, Kind: body.Kind})
	scope.Serializer, scope.ParameterCodec = group.NegotiatedSerializer, group.ParameterCodec
	scope.Creater, scope.Convertor, scope.Defaulter, scope.Typer = group.Scheme, group.Scheme, group.Scheme, group.Scheme
	scope.UnsafeConvertor = runtime.UnsafeObjectConvertor(group.Scheme)
	scope.HubGroupVersion.Version = runtime.APIVersionInternal
	scope.TableConvertor, _ = storage.(rest.TableConvertor)
	scope.AcceptsGroupVersionDelegate, _ = storage.(rest.GroupVersionAcceptor)
	return scope
}

func resetFieldsOf(storage rest.Storage) map[fieldpath.APIVersion]fieldpath.Filter {
	switch storage := storage.(type) {
	case rest.ResetFieldsFilterStrategy:
		return storage.GetResetFieldsFilter()
	case rest.ResetFieldsStrategy:
		return fieldpath.NewExcludeFilterSetMap(storage.GetResetFields())
	}
	return nil
}
