package main

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"

	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdserver "k8s.io/apiextensions-apiserver/pkg/apiserver"
	crdoptions "k8s.io/apiextensions-apiserver/pkg/cmd/server/options"
	crdopenapi "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"

	"github.com/logbook/logbook/bench/peers/internal/etcdmember"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage"
)

const (
	logbook       = "logbook"
	logbookShared = "logbook-shared"
	cacher        = "cacher"
)

var backends = []string{logbook, logbookShared, cacher}

func socketIn(dir string) string {
	return filepath.Join(dir, "http")
}

// clientConfig reaches the server in dir. It needs no credentials, as only its owner can enter dir.
func clientConfig(dir string) *rest.Config {
	return &rest.Config{Host: "http://localhost", QPS: -1, Proxy: http.ProxyURL(nil), Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socketIn(dir))
	}}
}

// serve runs the server until its standard input is closed. The data is thrown away, so nothing is stopped.
func serve(ctx context.Context, backend, dir string) error {
	config := server.NewRecommendedConfig(crdserver.Codecs)
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	config.MergedResourceConfig = crdserver.DefaultAPIResourceConfigSource()
	config.AdmissionControl = admission.NewChainHandler()
	config.ExternalAddress, config.LoopbackClientConfig = "localhost:80", clientConfig(dir)
	config.OpenAPIV3Config = server.DefaultOpenAPIV3Config(crdopenapi.GetOpenAPIDefinitions, openapi.NewDefinitionNamer(crdserver.Scheme))

	customStorage, err := configureStorage(ctx, &config.Config, backend, dir)
	if err != nil {
		return err
	}
	crds, err := (&crdserver.Config{GenericConfig: config, ExtraConfig: crdserver.ExtraConfig{
		CRDRESTOptionsGetter: customStorage,
		ServiceResolver:      webhook.NewDefaultServiceResolver(),
		AuthResolverWrapper:  webhook.NewDefaultAuthenticationInfoResolverWrapper(nil, nil, config.LoopbackClientConfig, config.TracerProvider),
	}}).Complete().New(server.NewEmptyDelegate())
	if err != nil {
		return err
	}
	listener, err := net.Listen("unix", socketIn(dir))
	if err != nil {
		return err
	}
	crds.GenericAPIServer.PrepareRun()
	crds.GenericAPIServer.RunPostStartHooks(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // however it ends, the parent is done
		_ = listener.Close()
	}()
	if err := http.Serve(listener, crds.GenericAPIServer.Handler); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

// configureStorage is all that differs between the backends. It returns the storage of custom resources.
func configureStorage(ctx context.Context, config *server.Config, backend, dir string) (generic.RESTOptionsGetter, error) {
	codec := crdserver.Codecs.LegacyCodec(crdv1.SchemeGroupVersion)
	if backend == cacher {
		endpoint, _, err := etcdmember.Start(ctx, dir)
		if err != nil {
			return nil, err
		}
		etcd := options.NewEtcdOptions(storagebackend.NewDefaultConfig("/registry", codec))
		etcd.StorageConfig.Transport.ServerList = []string{endpoint}
		err = etcd.ApplyTo(config)
		return crdoptions.NewCRDRESTOptionsGetter(*etcd, config.ResourceTransformers, config.StorageObjectCountTracker), err
	}

	db, err := store.Open(filepath.Join(dir, "data"))
	if err != nil {
		return nil, err
	}
	var settings []apistorage.Option
	if backend == logbookShared {
		settings = append(settings, apistorage.WithSharedListItems())
	}
	err = apistorage.Configure(config, db, codec, settings...)
	return config.RESTOptionsGetter, err
}
