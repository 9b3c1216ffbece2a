package main

import (
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	crdserver "k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/metrics/collectors"
	"github.com/logbook/logbook/store/series"
)

var storageCodec = codecs.LegacyCodec(corev1.SchemeGroupVersion, v1beta1.SchemeGroupVersion, crdv1.SchemeGroupVersion)

func newServer(config *server.RecommendedConfig, db *store.DB) (*server.GenericAPIServer, error) {
	events, err := series.New(db, series.Config{FoldInterval: time.Minute})
	if err != nil {
		return nil, err
	}
	legacyregistry.RawMustRegister(collectors.NewEventsCollector(events))

	crds, err := newCRDServer(config)
	if err != nil {
		return nil, err
	}
	return crds, installResources(crds, config.RESTOptionsGetter, events)
}

func newConfig() *server.RecommendedConfig {
	config := server.NewRecommendedConfig(codecs)
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	config.MergedResourceConfig = crdserver.DefaultAPIResourceConfigSource()
	config.AdmissionControl = admission.NewChainHandler()

	namer := openapi.NewDefinitionNamer(scheme)
	config.OpenAPIConfig = server.DefaultOpenAPIConfig(openAPIDefinitions, namer)
	config.OpenAPIV3Config = server.DefaultOpenAPIV3Config(openAPIDefinitions, namer)
	return config
}

func newCRDServer(config *server.RecommendedConfig) (*server.GenericAPIServer, error) {
	var crdsLoaded <-chan struct{} // set below, before the first request
	holdCustomResources(&config.Config, &crdsLoaded)
	completed := (&crdserver.Config{
		GenericConfig: config,
		ExtraConfig: crdserver.ExtraConfig{
			CRDRESTOptionsGetter: config.RESTOptionsGetter,
			ServiceResolver:      webhook.NewDefaultServiceResolver(),
			AuthResolverWrapper:  webhook.NewDefaultAuthenticationInfoResolverWrapper(nil, nil, config.LoopbackClientConfig, config.TracerProvider),
		},
	}).Complete()
	config.EnableDiscovery = true // Complete leaves /apis to an aggregator, and there is none

	crds, err := completed.New(server.NewEmptyDelegate())
	if err != nil {
		return nil, err
	}
	crdsLoaded = crds.Informers.Apiextensions().V1().CustomResourceDefinitions().Informer().HasSyncedChecker().Done()
	return crds.GenericAPIServer, listCustomGroups(crds)
}

// holdCustomResources makes requests wait until the server has loaded its CRDs. Before
// that it would answer 404, and each informer that came back after a restart would list again.
func holdCustomResources(config *server.Config, crdsLoaded *<-chan struct{}) {
	buildChain := config.BuildHandlerChainFunc
	config.BuildHandlerChainFunc = func(api http.Handler, config *server.Config) http.Handler {
		return buildChain(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if info, ok := request.RequestInfoFrom(r.Context()); ok && info.IsResourceRequest && info.APIGroup != crdv1.GroupName {
				select {
				case <-*crdsLoaded:
				case <-r.Context().Done():
					return
				}
			}
			api.ServeHTTP(w, r)
		}), config)
	}
}
