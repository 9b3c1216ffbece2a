package apistorage

import "k8s.io/apimachinery/pkg/runtime"

// Option sets up [Configure] or [Decorator].
type Option struct {
	apply func(*settings)
}

type settings struct {
	shareListItems bool

	// Only Configure reads these. A Decorator gets the same from each resource's storage config.
	prefix             string
	storageVersion     runtime.GroupVersioner
	encryptionConfig   string
	noGarbageCollector bool
}

func settingsOf(options []Option) settings {
	s := settings{prefix: "/registry"}
	for _, option := range options {
		if option.apply != nil {
			option.apply(&s)
		}
	}
	return s
}

// WithSharedListItems makes lists faster by not copying what their items point
// to, as the cacher does not. The server must then never alter a listed item,
// not even in a registry's Decorator hook.
//
// Streaming lists then share their serialisations too. A Decorator hook may see
// their objects as it sees a watched change: as a runtime.CacheableObject.
func WithSharedListItems() Option {
	return Option{func(s *settings) { s.shareListItems = true }}
}

// WithPrefix is --etcd-prefix for [Configure]. The default is "/registry",
// where collections look by default too.
func WithPrefix(prefix string) Option {
	return Option{func(s *settings) { s.prefix = prefix }}
}

// WithStorageVersion tells [Configure] the versions that its codec writes, for
// the storageVersionHash in discovery.
func WithStorageVersion(versions runtime.GroupVersioner) Option {
	return Option{func(s *settings) { s.storageVersion = versions }}
}

// WithEncryptionConfig is --encryption-provider-config for [Configure]. The
// file is read once. An empty path means none.
func WithEncryptionConfig(path string) Option {
	return Option{func(s *settings) { s.encryptionConfig = path }}
}

// WithoutGarbageCollector is --enable-garbage-collector=false for [Configure].
// It is for a server that no cluster's controllers watch: nobody would finish a
// foreground or an orphaning deletion there, so each deletes at once.
func WithoutGarbageCollector() Option {
	return Option{func(s *settings) { s.noGarbageCollector = true }}
}
