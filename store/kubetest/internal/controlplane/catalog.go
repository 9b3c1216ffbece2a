package controlplane

import (
	"cmp"
	"iter"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/emicklei/go-restful/v3"
	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/endpoints"
	"k8s.io/apiserver/pkg/endpoints/deprecation"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	clientrest "k8s.io/client-go/rest"
	"k8s.io/kubernetes/pkg/capabilities"

	"github.com/logbook/logbook/store/internal/cluster/kinds"
)

// catalog is what every cluster of the process serves. It never changes.
type catalog struct {
	kinds    kinds.Set
	partOf   map[*kinds.Kind]*part
	examples map[*kinds.Kind]runtime.Object // of each kind's Go type
	stored   map[schema.GroupResource]storedKind
	services map[schema.GroupVersion][]*restful.WebService // upstream's routes, from which OpenAPI is made
}

// storedKind is the version that a resource is stored in.
type storedKind struct {
	kind  *kinds.Kind
	codec runtime.Codec
}

// Kinds returns the built-in kinds of a default kube-apiserver.
func Kinds() (kinds.Set, error) {
	c, err := loadCatalog()
	return c.kinds, err
}

// loadCatalog makes each registry once with no storage, and has upstream's installer say what it serves.
var loadCatalog = sync.OnceValues(func() (*catalog, error) {
	capabilities.Initialize(capabilities.Capabilities{AllowPrivileged: true}) // as envtest does

	c := &catalog{
		partOf: map[*kinds.Kind]*part{}, examples: map[*kinds.Kind]runtime.Object{},
		stored: map[schema.GroupResource]storedKind{}, services: map[schema.GroupVersion][]*restful.WebService{},
	}
	client := sync.OnceValue(func() kubernetes.Interface {
		return kubernetes.NewForConfigOrDie(&clientrest.Config{Host: "http://cluster.invalid"})
	})
	unconnected := registries{options: noStorage{}, client: client, access: newAccess(client, informers.NewSharedInformerFactory(nil, 0))}
	for _, p := range parts {
		group, err := p.open(unconnected)
		if err == nil {
			err = c.addGroup(p, group)
		}
		if err != nil {
			return c, err
		}
	}
	c.kinds = kinds.NewSet(c.kinds.All)
	return c, nil
})

func (c *catalog) addGroup(p *part, group genericapiserver.APIGroupInfo) error {
	if len(group.VersionedResourcesStorageMap) == 0 {
		return nil
	}
	lifecycle, err := genericapiserver.NewResourceExpirationEvaluator(compatibility.DefaultBuildEffectiveVersion().EmulationVersion())
	if err != nil {
		return err
	}
	if err := lifecycle.RemoveUnavailableKinds(group.PrioritizedVersions[0].Group, group.Scheme, group.VersionedResourcesStorageMap, defaultResources()); err != nil {
		return err
	}
	for _, version := range group.PrioritizedVersions { // so the first of a resource is the one that it is stored in
		resources, err := c.install(group, version)
		if err != nil {
			return err
		}
		for _, resource := range resources {
			c.addKind(p, group, describe(version, resource))
		}
	}
	return nil
}

func (c *catalog) install(group genericapiserver.APIGroupInfo, version schema.GroupVersion) ([]apidiscoveryv2.APIResourceDiscovery, error) {
	storages := group.VersionedResourcesStorageMap[version.Version]
	if len(storages) == 0 {
		return nil, nil
	}
	root, _, _ := strings.Cut(strings.TrimPrefix(kinds.Root(version), "/"), "/")
	container := restful.NewContainer()
	resources, _, err := (&endpoints.APIGroupVersion{
		Storage: storages, Root: path.Join("/", root), GroupVersion: version, OptionsExternalVersion: group.OptionsExternalVersion,
		Serializer: group.NegotiatedSerializer, ParameterCodec: group.ParameterCodec, Namer: meta.NewAccessor(),
		Typer: group.Scheme, Creater: group.Scheme, Convertor: group.Scheme, Defaulter: group.Scheme, UnsafeConvertor: group.Scheme,
		TypeConverter: managedfields.NewDeducedTypeConverter(), EquivalentResourceRegistry: runtime.NewEquivalentResourceRegistry(),
	}).InstallREST(container)
	service := container.RegisteredWebServices()[0]
	if err == nil && len(c.services[version]) > 0 { // the core group comes in parts, and only one may have the route for discovery
		service.SetDynamicRoutes(true)
		err = service.RemoveRoute(service.RootPath()+"/", http.MethodGet)
	}
	c.services[version] = append(c.services[version], service)
	return resources, err
}

func describe(version schema.GroupVersion, r apidiscoveryv2.APIResourceDiscovery) *kinds.Kind {
	k := &kinds.Kind{Upstream: true, APIResource: metav1.APIResource{
		Group: version.Group, Version: version.Version, Kind: r.ResponseKind.Kind, Name: r.Resource, SingularName: r.SingularResource,
		Namespaced: r.Scope == apidiscoveryv2.ScopeNamespace, Verbs: r.Verbs, ShortNames: r.ShortNames, Categories: r.Categories,
	}}
	for _, sub := range r.Subresources {
		described := metav1.APIResource{Name: sub.Subresource, Group: k.Group, Version: k.Version, Kind: sub.ResponseKind.Kind, Namespaced: k.Namespaced, Verbs: sub.Verbs}
		if sub.ResponseKind.Version != "" {
			described.Group, described.Version = sub.ResponseKind.Group, sub.ResponseKind.Version
		}
		k.Subresources = append(k.Subresources, described)
	}
	return k
}

func (c *catalog) addKind(p *part, group genericapiserver.APIGroupInfo, k *kinds.Kind) {
	example, _ := group.Scheme.New(k.GroupVersionKind()) // the installer has made one too
	example.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind())
	if release := compatibility.DefaultBuildEffectiveVersion().BinaryVersion(); deprecation.IsDeprecated(example, int(release.Major()), int(release.Minor())) {
		k.Warning = deprecation.WarningMessage(example)
	}

	resource := k.Resource().GroupResource()
	if k.Resource() == kinds.V1Events {
		resource = kinds.CoreEvents.GroupResource()
	}
	if c.stored[resource].kind == nil {
		c.stored[resource] = storedKind{k, storageCodec(group, k.Resource().GroupVersion())}
	}
	k.StoredAs = c.stored[resource].kind.Resource()
	k.Rules = sync.OnceValues(func() (*kinds.Rules, error) { return rulesOf(k, group) })
	c.kinds.All, c.partOf[k], c.examples[k] = append(c.kinds.All, k), p, example
}

func storageCodec(group genericapiserver.APIGroupInfo, version schema.GroupVersion) runtime.Codec {
	codecs := group.NegotiatedSerializer
	binary, _ := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
	return runtime.NewCodec(codecs.EncoderForVersion(binary.Serializer, version), codecs.DecoderToVersion(binary.Serializer, runtime.InternalGroupVersioner))
}

// storedKindsIn yields each kind of a part that has objects, with the storage that a cluster has opened for it.
func (c *catalog) storedKindsIn(p *part, opened genericapiserver.APIGroupInfo) iter.Seq2[*kinds.Kind, rest.Storage] {
	return func(yield func(*kinds.Kind, rest.Storage) bool) {
		for _, k := range c.kinds.All {
			if c.partOf[k] == p && slices.Contains(k.Verbs, "watch") && !yield(k, opened.VersionedResourcesStorageMap[k.Version][k.Name]) {
				return
			}
		}
	}
}

func (c *catalog) versions() []schema.GroupVersion {
	return slices.SortedFunc(maps.Keys(c.services), func(a, b schema.GroupVersion) int { return cmp.Compare(a.String(), b.String()) })
}
