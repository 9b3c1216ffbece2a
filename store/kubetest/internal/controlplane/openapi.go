package controlplane

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/emicklei/go-restful/v3"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	crdbuilder "k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	endpointsopenapi "k8s.io/apiserver/pkg/endpoints/openapi"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/util/compatibility"
	utilopenapi "k8s.io/apiserver/pkg/util/openapi"
	aggregatorscheme "k8s.io/kube-aggregator/pkg/apiserver/scheme"
	"k8s.io/kube-openapi/pkg/builder"
	"k8s.io/kube-openapi/pkg/builder3"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/common/restfuladapter"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/handler3"
	"k8s.io/kube-openapi/pkg/spec3"
	openapiutil "k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	generated "k8s.io/kubernetes/pkg/generated/openapi"

	"github.com/logbook/logbook/store/internal/cluster/kinds"
	"github.com/logbook/logbook/store/internal/cluster/server"
)

var (
	definitions = utilopenapi.GetOpenAPIDefinitionsWithoutDisabledFeatures(generated.GetOpenAPIDefinitions)
	namer       = sync.OnceValue(func() *endpointsopenapi.DefinitionNamer {
		return endpointsopenapi.NewDefinitionNamer(legacyscheme.Scheme, apiextensions.Scheme, aggregatorscheme.Scheme)
	})
	configV3 = sync.OnceValue(func() *common.OpenAPIV3Config {
		config := genericapiserver.DefaultOpenAPIV3Config(definitions, namer())
		config.Info = openAPIInfo()
		return config
	})
	// building is held while configV3 is used, as the builder writes to its definitions.
	building sync.Mutex
)

func openAPIInfo() *spec.Info {
	return &spec.Info{InfoProps: spec.InfoProps{Title: "Kubernetes", Version: "v" + compatibility.DefaultBuildEffectiveVersion().EmulationVersion().String()}}
}

// newTypeConverter returns the schemas by which apply merges a kind. It has each served version, as managers may have written in any.
func newTypeConverter(scheme *runtime.Scheme, resource string, kind schema.GroupVersionKind) (managedfields.TypeConverter, error) {
	building.Lock()
	defer building.Unlock()
	var names []string
	for _, version := range scheme.VersionsForGroupKind(kind.GroupKind()) {
		if obj, err := scheme.New(version.WithKind(kind.Kind)); err == nil && (version == kind.GroupVersion() || defaultResources().ResourceEnabled(version.WithResource(resource))) {
			names = append(names, openapiutil.GetCanonicalTypeName(obj))
		}
	}
	models, err := builder3.BuildOpenAPIDefinitionsForResources(configV3(), names...)
	if err != nil {
		return nil, err
	}
	return managedfields.NewTypeConverter(models, false)
}

// openAPI serves a cluster's documents: those of the catalog, with the CRDs merged in.
type openAPI struct {
	server  *server.Server
	catalog *catalog

	mu          sync.Mutex
	definitions []*kinds.Definition     // that the handlers were made with
	handlers    map[string]http.Handler // by path
}

const v3Path = "/openapi/v3"

func (o *openAPI) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	h, err := o.handlerOf(req.URL.Path)
	if err != nil {
		h = server.ErrorHandler(err)
	}
	h.ServeHTTP(w, req)
}

func (o *openAPI) handlerOf(path string) (h http.Handler, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if current := o.server.Definitions(); o.handlers == nil || !slices.Equal(current, o.definitions) {
		o.definitions, o.handlers = current, map[string]http.Handler{}
	}
	switch version, isVersion := o.versionsByPath()[path]; {
	case o.handlers[path] != nil:
		return o.handlers[path], nil
	case path == "/openapi/v2":
		h, err = o.newV2Handler()
	case path == v3Path:
		h = o.newV3Index()
	case isVersion:
		h, err = o.newV3Handler(version)
	default:
		err = apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false)
	}
	if err == nil {
		o.handlers[path] = h
	}
	return h, err
}

func (o *openAPI) versionsByPath() map[string]schema.GroupVersion {
	versions := o.catalog.versions()
	for _, d := range o.definitions {
		for _, k := range d.Kinds {
			if !k.Unserved {
				versions = append(versions, k.Resource().GroupVersion())
			}
		}
	}
	byPath := map[string]schema.GroupVersion{}
	for _, version := range versions {
		byPath[v3Path+kinds.Root(version)] = version
	}
	return byPath
}

// newV3Index gives no hashes, which it would have to build every document for.
func (o *openAPI) newV3Index() http.Handler {
	index := handler3.OpenAPIV3Discovery{Paths: map[string]handler3.OpenAPIV3DiscoveryGroupVersion{}}
	for path := range o.versionsByPath() {
		index.Paths[strings.TrimPrefix(path, v3Path+"/")] = handler3.OpenAPIV3DiscoveryGroupVersion{ServerRelativeURL: path}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		_ = json.NewEncoder(w).Encode(index) // it fails only if the client has gone
	})
}

func (o *openAPI) newV3Handler(version schema.GroupVersion) (http.Handler, error) {
	var documents []*spec3.OpenAPI
	if services := o.catalog.services[version]; len(services) > 0 {
		document, err := buildV3(services)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	for _, d := range o.definitions {
		if slices.ContainsFunc(d.Kinds, func(k *kinds.Kind) bool { return !k.Unserved && k.Resource().GroupVersion() == version }) {
			document, err := crdbuilder.BuildOpenAPIV3(d.CRD, version.Version, crdbuilder.Options{IncludeSelectableFields: true})
			if err != nil {
				return nil, err
			}
			documents = append(documents, document)
		}
	}
	merged, err := crdbuilder.MergeSpecsV3(documents...)
	if err != nil {
		return nil, err
	}
	service := handler3.NewOpenAPIService()
	service.UpdateGroupVersion(strings.TrimPrefix(kinds.Root(version), "/"), merged)
	return http.HandlerFunc(service.HandleGroupVersion), nil
}

// buildV3 returns a copy, as what the builder makes shares maps with configV3.
func buildV3(services []*restful.WebService) (copied *spec3.OpenAPI, _ error) {
	building.Lock()
	defer building.Unlock()
	document, err := builder3.BuildOpenAPISpecFromRoutes(restfuladapter.AdaptWebServices(services), configV3())
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(document)
	if err == nil {
		err = json.Unmarshal(text, &copied)
	}
	return copied, err
}

var builtinV2 = sync.OnceValues(func() (*spec.Swagger, error) {
	c, _ := loadCatalog()
	config := genericapiserver.DefaultOpenAPIConfig(definitions, namer())
	config.Info = openAPIInfo()
	return builder.BuildOpenAPISpecFromRoutes(restfuladapter.AdaptWebServices(slices.Concat(slices.Collect(maps.Values(c.services))...)), config)
})

func (o *openAPI) newV2Handler() (http.Handler, error) {
	merged, err := builtinV2()
	if err != nil {
		return nil, err
	}
	var custom []*spec.Swagger
	for _, d := range o.definitions {
		for _, k := range slices.DeleteFunc(slices.Clone(d.Kinds), func(k *kinds.Kind) bool { return k.Unserved }) {
			document, err := crdbuilder.BuildOpenAPIV2(d.CRD, k.Version, crdbuilder.Options{V2: true, IncludeSelectableFields: true})
			if err != nil {
				return nil, err
			}
			document.Definitions = handler.PruneDefaults(document.Definitions)
			custom = append(custom, document)
		}
	}
	merged, err = crdbuilder.MergeSpecs(merged, custom...)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	handler.NewOpenAPIService(merged).RegisterOpenAPIVersionedService("/openapi/v2", mux)
	return mux, nil
}
