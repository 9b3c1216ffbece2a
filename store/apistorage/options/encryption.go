package options

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/apiserver/pkg/server/options/encryptionconfig"
	"k8s.io/apiserver/pkg/server/options/encryptionconfig/controller"
	"k8s.io/apiserver/pkg/server/options/encryptionconfig/metrics"
	"k8s.io/apiserver/pkg/storage/value"
)

// EncryptionOptions say how objects are encrypted at rest.
type EncryptionOptions struct {
	// ConfigFile is an EncryptionConfiguration. Without one, the config's own ResourceTransformers apply, if it has any.
	ConfigFile string
	// AutomaticReload has the file read again each minute.
	AutomaticReload bool
	// Rewrite has the server store again whatever is not under its resource's first key, at the
	// start and when that key changes. Once the retention has passed it compacts the old
	// versions and shrinks the files, so that no old plaintext or ciphertext is left in them.
	Rewrite bool
}

func (o *EncryptionOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.ConfigFile, "encryption-provider-config", o.ConfigFile, "The EncryptionConfiguration that says which resources are encrypted, and with which keys.")
	flags.BoolVar(&o.AutomaticReload, "encryption-provider-config-automatic-reload", o.AutomaticReload, "Follow changes of that file, within a minute.")
	flags.BoolVar(&o.Rewrite, "encryption-rewrite", o.Rewrite,
		"Rewrite the objects that are not under the first key, at the start and when it changes, and then clear the old versions out of the files.")
}

func (o *EncryptionOptions) validate() []error {
	if o.AutomaticReload && o.ConfigFile == "" {
		return []error{errors.New("--encryption-provider-config-automatic-reload needs --encryption-provider-config")}
	}
	return nil
}

// applyTo sets config.ResourceTransformers. stop ends the reloading and the connections to key services.
func (o *EncryptionOptions) applyTo(config *server.Config) (stop context.CancelFunc, _ error) {
	switch hasOwn := config.ResourceTransformers != nil; {
	case hasOwn && o.ConfigFile != "":
		return nil, errors.New("--encryption-provider-config would replace the server's own ResourceTransformers: set only one")
	case !hasOwn && o.ConfigFile == "" && o.Rewrite:
		return nil, errors.New("--encryption-rewrite needs --encryption-provider-config")
	case o.ConfigFile == "":
		return func() {}, nil
	}
	lifetime, stop := context.WithCancel(context.Background())
	checks, err := o.load(lifetime, config)
	if err != nil {
		stop()
		return nil, fmt.Errorf("--encryption-provider-config: %w", err)
	}
	// A restart does not cure a key service, so these are not liveness checks.
	config.HealthzChecks = append(config.HealthzChecks, checks...)
	config.AddReadyzChecks(checks...)
	return stop, nil
}

func (o *EncryptionOptions) load(lifetime context.Context, config *server.Config) (_ []healthz.HealthChecker, err error) {
	firstLoad, retire := context.WithCancel(lifetime) // a reload retires what it replaces
	defer func() {
		if err != nil {
			retire()
		}
	}()
	loaded, err := encryptionconfig.LoadEncryptionConfig(firstLoad, o.ConfigFile, o.AutomaticReload, config.APIServerID)
	if err != nil {
		return nil, err
	}
	metrics.RecordEncryptionConfigLastConfigInfo(config.APIServerID, loaded.EncryptionFileContentHash)
	if !o.AutomaticReload {
		config.ResourceTransformers = encryptionconfig.StaticTransformers(loaded.Transformers)
		return loaded.HealthChecks, nil
	}

	// A config that is loaded for reloading has one check, for all its key services.
	current := encryptionconfig.NewDynamicTransformers(loaded.Transformers, loaded.HealthChecks[0], retire, loaded.KMSCloseGracePeriod)
	config.ResourceTransformers = current
	const name = "encryption-provider-config-automatic-reload"
	path := o.ConfigFile
	return []healthz.HealthChecker{current}, config.AddPostStartHook("start-"+name, func(server.PostStartHookContext) error {
		go controller.NewDynamicEncryptionConfiguration(name+"-controller", path, current, loaded.EncryptionFileContentHash, config.APIServerID).Run(lifetime)
		return nil
	})
}

// everyResource gives all resources one transformer.
type everyResource struct {
	transformer value.Transformer
}

func (e everyResource) TransformerForResource(schema.GroupResource) value.Transformer {
	return e.transformer
}
