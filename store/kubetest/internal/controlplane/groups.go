package controlplane

import (
	"reflect"
	"slices"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresourcedefinition"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	serverstorage "k8s.io/apiserver/pkg/server/storage"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/kubernetes"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	apiservicerest "k8s.io/kube-aggregator/pkg/registry/apiservice/rest"
	"k8s.io/kubernetes/pkg/controlplane"
	controlplaneapiserver "k8s.io/kubernetes/pkg/controlplane/apiserver"
	admissionregistrationrest "k8s.io/kubernetes/pkg/registry/admissionregistration/rest"
	appsrest "k8s.io/kubernetes/pkg/registry/apps/rest"
	authenticationrest "k8s.io/kubernetes/pkg/registry/authentication/rest"
	authorizationrest "k8s.io/kubernetes/pkg/registry/authorization/rest"
	autoscalingrest "k8s.io/kubernetes/pkg/registry/autoscaling/rest"
	batchrest "k8s.io/kubernetes/pkg/registry/batch/rest"
	certificatesrest "k8s.io/kubernetes/pkg/registry/certificates/rest"
	coordinationrest "k8s.io/kubernetes/pkg/registry/coordination/rest"
	discoveryrest "k8s.io/kubernetes/pkg/registry/discovery/rest"
	eventsrest "k8s.io/kubernetes/pkg/registry/events/rest"
	flowcontrolrest "k8s.io/kubernetes/pkg/registry/flowcontrol/rest"
	networkingrest "k8s.io/kubernetes/pkg/registry/networking/rest"
	noderest "k8s.io/kubernetes/pkg/registry/node/rest"
	policyrest "k8s.io/kubernetes/pkg/registry/policy/rest"
	rbacrest "k8s.io/kubernetes/pkg/registry/rbac/rest"
	resourcerest "k8s.io/kubernetes/pkg/registry/resource/rest"
	schedulingrest "k8s.io/kubernetes/pkg/registry/scheduling/rest"
	storagerest "k8s.io/kubernetes/pkg/registry/storage/rest"
	storagemigrationrest "k8s.io/kubernetes/pkg/registry/storagemigration/rest"

	"github.com/logbook/logbook/store/internal/kube/decorator"
)

const eventTTL = time.Hour // kube-apiserver's default

// part is the storages that are opened together: an API group, or a resource of the core group.
type part struct {
	open func(registries) (genericapiserver.APIGroupInfo, error)
}

// registries is what upstream's registries are made with.
type registries struct {
	options generic.RESTOptionsGetter
	client  func() kubernetes.Interface
	access  *access
	getter  func(coreResource string) (rest.Getter, error)
}

// defaultResources are those that kube-apiserver serves with no flags.
var defaultResources = sync.OnceValue(func() *serverstorage.ResourceConfig {
	config := controlplane.DefaultAPIResourceConfigSource()
	config.EnableVersions(apiregistrationv1.SchemeGroupVersion)
	return config
})

type provider = controlplaneapiserver.RESTStorageProvider

func groupOf(newProvider func(registries) provider) *part {
	return &part{func(r registries) (genericapiserver.APIGroupInfo, error) {
		return newProvider(r).NewRESTStorage(defaultResources(), r.options)
	}}
}

func plainGroup(p provider) *part {
	return groupOf(func(registries) provider { return p })
}

// parts has every group of which kube-apiserver serves a version by default.
var parts = slices.Concat(coreParts, []*part{
	plainGroup(appsrest.StorageProvider{}),
	plainGroup(autoscalingrest.RESTStorageProvider{}),
	plainGroup(batchrest.RESTStorageProvider{}),
	plainGroup(coordinationrest.RESTStorageProvider{}),
	plainGroup(discoveryrest.StorageProvider{}),
	plainGroup(eventsrest.RESTStorageProvider{TTL: eventTTL}),
	plainGroup(flowcontrolrest.RESTStorageProvider{}),
	plainGroup(networkingrest.RESTStorageProvider{}),
	plainGroup(noderest.RESTStorageProvider{}),
	plainGroup(policyrest.RESTStorageProvider{}),
	plainGroup(schedulingrest.RESTStorageProvider{}),
	plainGroup(storagerest.RESTStorageProvider{}),
	plainGroup(storagemigrationrest.RESTStorageProvider{}),
	groupOf(func(r registries) provider {
		return admissionregistrationrest.RESTStorageProvider{Authorizer: r.access.authorizer, DiscoveryClient: r.client().Discovery()}
	}),
	groupOf(func(r registries) provider {
		return authenticationrest.RESTStorageProvider{Authenticator: r.access.bearers, APIAudiences: audiences}
	}),
	groupOf(func(r registries) provider {
		return authorizationrest.RESTStorageProvider{Authorizer: r.access.authorizer, RuleResolver: r.access.rules}
	}),
	groupOf(func(r registries) provider {
		return certificatesrest.RESTStorageProvider{Authorizer: r.access.authorizer}
	}),
	groupOf(func(r registries) provider { return rbacrest.RESTStorageProvider{Authorizer: r.access.authorizer} }),
	groupOf(func(r registries) provider {
		return resourcerest.RESTStorageProvider{Authorizer: r.access.authorizer, NamespaceClient: r.client().CoreV1().Namespaces()}
	}),
	{openAPIServices},
	{openDefinitions},
})

func openAPIServices(r registries) (genericapiserver.APIGroupInfo, error) {
	const servesBeta = false
	return apiservicerest.NewRESTStorage(defaultResources(), r.options, servesBeta), nil
}

func openDefinitions(r registries) (genericapiserver.APIGroupInfo, error) {
	group := genericapiserver.NewDefaultAPIGroupInfo(apiextensionsv1.GroupName, apiextensions.Scheme, metav1.ParameterCodec, apiextensions.Codecs)
	definitions, err := customresourcedefinition.NewREST(apiextensions.Scheme, r.options)
	if err != nil {
		return group, err
	}
	group.VersionedResourcesStorageMap["v1"] = map[string]rest.Storage{
		"customresourcedefinitions":        definitions,
		"customresourcedefinitions/status": customresourcedefinition.NewStatusREST(apiextensions.Scheme, definitions),
	}
	return group, nil
}

// registryOf returns the registry that a storage embeds, as most do, or nil.
func registryOf(s rest.Storage) *registry.Store {
	value := reflect.Indirect(reflect.ValueOf(s))
	if field := value.FieldByName("Store"); field.IsValid() {
		r, _ := reflect.TypeAssert[*registry.Store](field)
		return r
	}
	return nil
}

// noStorage is for the registries that are only looked at.
type noStorage struct{}

func (noStorage) GetRESTOptions(resource schema.GroupResource, _ runtime.Object) (generic.RESTOptions, error) {
	return generic.RESTOptions{
		StorageConfig: new(storagebackend.Config).ForResource(resource), ResourcePrefix: resource.Resource,
		Decorator: decorator.New(func(decorator.Arguments) (storage.Interface, factory.DestroyFunc, error) {
			return unusable{}, func() {}, nil
		}),
	}, nil
}

type unusable struct {
	storage.Interface
}

func (unusable) ReadinessCheck() error { return nil }
