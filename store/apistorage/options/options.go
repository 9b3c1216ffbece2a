package options

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/logbook/logbook/store/serving"
)

// Options are the storage of one apiserver. Begin with [New] or [ReplaceEtcd].
// [Options.AddFlags] describes the fields that have a flag.
type Options struct {
	// Database is where the DB is, and its limits and backups.
	Database *serving.Options

	// Codec is how the server's types are stored. EncodeVersioner, if set, gives
	// the versions that it writes, for the storageVersionHash in discovery.
	Codec           runtime.Codec
	EncodeVersioner runtime.GroupVersioner

	KeyPrefix               string
	EnableGarbageCollection bool
	Encryption              EncryptionOptions

	etcdTransformer value.Transformer // set by ReplaceEtcd, if the program had given etcd's storage one
	db              *serving.DB       // set by ApplyTo
}

// New returns the defaults. keyPrefix is what was the server's prefix on etcd, such as "/registry".
func New(keyPrefix string, codec runtime.Codec) *Options {
	return &Options{Database: serving.NewOptions(), Codec: codec, KeyPrefix: keyPrefix, EnableGarbageCollection: true}
}

// ReplaceEtcd sets recommended.Etcd to nil, and returns options with the prefix, codec, storage
// version, garbage collection and encryption that it had. So objects keep their keys and bytes.
func ReplaceEtcd(recommended *genericoptions.RecommendedOptions) *Options {
	if recommended == nil || recommended.Etcd == nil {
		return New("", nil) // which Validate refuses
	}
	etcd := recommended.Etcd
	recommended.Etcd = nil

	o := New(etcd.StorageConfig.Prefix, etcd.StorageConfig.Codec)
	o.EncodeVersioner, o.EnableGarbageCollection = etcd.StorageConfig.EncodeVersioner, etcd.EnableGarbageCollection
	o.Encryption = EncryptionOptions{ConfigFile: etcd.EncryptionProviderConfigFilepath, AutomaticReload: etcd.EncryptionProviderConfigAutomaticReload}
	o.etcdTransformer = etcd.StorageConfig.Transformer
	return o
}

// AddFlags adds the flags, those of [serving.Options] included. Each has its field's value as its default.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	if o == nil || o.Database == nil {
		return
	}
	o.Database.AddFlags(flags)
	flags.DurationVar(&o.Database.Retention, "etcd-compaction-interval", o.Database.Retention, "The same as --retention.")
	flags.StringVar(&o.KeyPrefix, "key-prefix", o.KeyPrefix, "What the key of each object begins with. For data that came from etcd, it is what --etcd-prefix was there.")
	flags.BoolVar(&o.EnableGarbageCollection, "enable-garbage-collector", o.EnableGarbageCollection,
		"Leave foreground and orphaning deletions for a garbage collector to finish. Turn it off if no kube-controller-manager watches this server.")
	o.Encryption.addFlags(flags)
}

// Validate returns each mistake in the options. It touches no file and no server.
func (o *Options) Validate() []error {
	switch {
	case o == nil:
		return nil
	case o.Database == nil || o.Codec == nil:
		return []error{errors.New("the storage options need a Database and a Codec: pass a codec to New, or options that still have their Etcd to ReplaceEtcd")}
	}
	mistakes := append(o.Database.Validate(), o.Encryption.validate()...)
	if o.Database.Etcd.Prefix != "" && len(o.Database.Etcd.Servers) == 0 {
		mistakes = append(mistakes, fmt.Errorf("if %q was this server's prefix on a plain etcd, pass it as --key-prefix", o.Database.Etcd.Prefix))
	}
	return mistakes
}
