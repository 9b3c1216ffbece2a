package main

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	crdserver "k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/apiserver/pkg/util/webhook"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage"
	"github.com/logbook/logbook/store/series"
)

func newServer(db *store.DB, access *access) (*server.GenericAPIServer, error) {
	config := newConfig()
	if err := access.applyTo(&config.Config); err != nil {
		return nil, err
	}

	// This call stands where a server on etcd applies its EtcdOptions.
	storageCodec := codecs.LegacyCodec(corev1.SchemeGroupVersion, v1beta1.SchemeGroupVersion, crdv1.SchemeGroupVersion)
	if err := apistorage.Configure(&config.Config, db, storageCodec, apistorage.WithoutGarbageCollector()); err != nil {
		return nil, err
	}
	events, err := series.New(db, series.Config{FoldInterval: time.Minute})
	if err != nil {
		return nil, err
	}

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
	config.ShutdownWatchTerminationGracePeriod = time.Second // or open watches would hold up a shutdown

	namer := openapi.NewDefinitionNamer(scheme)
	config.OpenAPIConfig = server.DefaultOpenAPIConfig(openAPIDefinitions, namer)
	config.OpenAPIV3Config = server.DefaultOpenAPIV3Config(openAPIDefinitions, namer)
	return config
}

func newCRDServer(config *server.RecommendedConfig) (*server.GenericAPIServer, error) {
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
	return crds.GenericAPIServer, listCustomGroups(crds)
}
