package apistorage

import (
	"errors"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor"
	"k8s.io/apimachinery/pkg/runtime/serializer/recognizer"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/apiserver/pkg/server/options/encryptionconfig"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/util/feature"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
)

// Configure does for db what EtcdOptions.ApplyTo does for etcd: it sets
// config.RESTOptionsGetter, adds the checks "logbook" and "logbook-readiness", and
// reports object counts to priority and fairness. codec is how the server's types are stored.
// The getter serves custom resources too, so it can be the CRDRESTOptionsGetter.
//
// So that the next process soon gets the directory, it has a shutdown end watches: it sets
// config.ShutdownWatchTerminationGracePeriod if that is 0, and wraps config.BuildHandlerChainFunc.
// It also makes db the source of the metric apiserver_storage_size_bytes.
//
// Objects are encrypted as config.ResourceTransformers says, which
// [WithEncryptionConfig] sets. Close db after the server has stopped.
func Configure(config *server.Config, db *store.DB, codec runtime.Codec, options ...Option) error {
	inside, err := access.Store(db)
	if err != nil || config == nil || codec == nil {
		return errors.New("apistorage.Configure needs a config, a DB from Open or OpenMemory, and a codec")
	}
	s := settingsOf(options)
	if s.encryptionConfig != "" {
		if err := loadEncryption(config, s.encryptionConfig); err != nil {
			return err
		}
	}
	config.RESTOptionsGetter = &optionsGetter{server: config, codec: codec, settings: s, decorator: Decorator(db, options...)}
	config.AddHealthChecks(healthz.NamedCheck("logbook", func(*http.Request) error { return inside.Failure() }))
	config.AddReadyzChecks(healthz.NamedCheck("logbook-readiness", func(r *http.Request) error { return readiness(r.Context(), inside) }))
	endWatchesOnShutdown(config)
	reportSize(db)
	return nil
}

func loadEncryption(config *server.Config, path string) error {
	if config.ResourceTransformers != nil {
		return errors.New("WithEncryptionConfig would replace config.ResourceTransformers: set only one")
	}
	const reload = false
	loaded, err := encryptionconfig.LoadEncryptionConfig(wait.ContextForChannel(config.DrainedNotify()), path, reload, config.APIServerID)
	if err != nil {
		return err
	}
	config.ResourceTransformers = encryptionconfig.StaticTransformers(loaded.Transformers)
	// A restart does not cure a key service, so these are not liveness checks.
	config.HealthzChecks = append(config.HealthzChecks, loaded.HealthChecks...)
	config.AddReadyzChecks(loaded.HealthChecks...)
	return nil
}

type optionsGetter struct {
	server    *server.Config
	codec     runtime.Codec
	settings  settings
	decorator generic.StorageDecorator
}

// GetRESTOptions returns a new StorageConfig each time, as the CRD handler alters it.
func (g *optionsGetter) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	config := storagebackend.Config{Prefix: g.settings.prefix, Codec: g.codec, EncodeVersioner: g.settings.storageVersion}
	if isCustomResource := example == nil; isCustomResource {
		config.Codec, config.EncodeVersioner = customResourceCodec(), nil
	}
	if g.server.ResourceTransformers != nil {
		config.Transformer = g.server.ResourceTransformers.TransformerForResource(resource)
	}
	return generic.RESTOptions{
		StorageConfig:             config.ForResource(resource),
		Decorator:                 g.decorator,
		ResourcePrefix:            resource.Group + "/" + resource.Resource,
		EnableGarbageCollection:   !g.settings.noGarbageCollector,
		DeleteCollectionWorkers:   1,
		CountMetricPollPeriod:     time.Minute,
		StorageObjectCountTracker: g.server.StorageObjectCountTracker,
	}, nil
}

func customResourceCodec() runtime.Codec {
	binary := cbor.NewSerializer(unstructuredscheme.NewUnstructuredCreator(), unstructuredscheme.NewUnstructuredObjectTyper())
	var encoder runtime.Encoder = unstructured.UnstructuredJSONScheme
	if feature.DefaultFeatureGate.Enabled(features.CBORServingAndStorage) {
		encoder = binary
	}
	return runtime.NewCodec(encoder, recognizer.NewDecoder(binary, unstructured.UnstructuredJSONScheme))
}
