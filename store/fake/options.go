package fake

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/base/opaque"
	"github.com/logbook/logbook/store/internal/cluster/kinds"
	"github.com/logbook/logbook/store/internal/cluster/server"
)

// Option sets up a cluster. Those that add something can be given many times.
type Option struct {
	apply func(*settings)
	optionBox
}

// optionBox has an option of package kubetest.
type optionBox = opaque.Box[func(*server.Config)]

func newOption(apply func(*settings)) Option {
	return Option{apply: apply}
}

type settings struct {
	server        server.Config
	schemes       []*runtime.Scheme
	clusterScoped []runtime.Object
	mutators      []hook
	validators    []hook
	seeds         []source
}

func settingsOf(options []Option) settings {
	s := settings{server: server.Config{Seed: rand.Uint64()}}
	for _, option := range options {
		if option.apply != nil {
			option.apply(&s)
		} else if configure := opaque.Get(&option); configure != nil {
			configure(&s.server)
		}
	}
	return s
}

// WithScheme makes the Go types of scheme known. Each kind in it that is not
// built in is served with no CRD: namespaced, with no schema, and with a status
// subresource if it has a Status field. A CRD of that kind takes over. A cluster of
// package kubetest, like a real one, serves no such kind without its CRD.
//
// The versions of a custom resource are converted by the scheme's functions, or by
// controller-runtime's methods ConvertTo and ConvertFrom.
func WithScheme(scheme *runtime.Scheme) Option {
	return newOption(func(s *settings) { s.schemes = append(s.schemes, scheme) })
}

// WithClusterScoped says which kinds of [WithScheme] have no namespace.
func WithClusterScoped(examples ...runtime.Object) Option {
	return newOption(func(s *settings) { s.clusterScoped = append(s.clusterScoped, examples...) })
}

// WithObjects seeds the cluster, as [Cluster.Seed] does.
func WithObjects(objects ...runtime.Object) Option {
	return newOption(func(s *settings) { s.seeds = append(s.seeds, fromObjects(objects)) })
}

// WithYAML seeds the cluster with the objects in text, which may be JSON too.
func WithYAML(text string) Option {
	return newOption(func(s *settings) { s.seeds = append(s.seeds, fromText("WithYAML", []byte(text))) })
}

// WithFiles seeds the cluster from files of CRDs or any other objects. Of a
// directory it reads the files named *.yaml, *.yml and *.json, but for kustomize's own.
func WithFiles(paths ...string) Option {
	return newOption(func(s *settings) {
		for _, path := range paths {
			s.seeds = append(s.seeds, fromPath(path))
		}
	})
}

// WithStrictNamespaces refuses an object whose namespace does not exist, as a
// real server does. By default the namespace is made.
func WithStrictNamespaces() Option {
	return newOption(func(s *settings) { s.server.StrictNamespaces = true })
}

// WithGarbageCollection deletes, in the background, the objects whose owners are
// gone and the contents of deleted namespaces. See [Cluster.WaitIdle].
func WithGarbageCollection() Option {
	return newOption(func(s *settings) { s.server.GarbageCollection = true })
}

// WithClock sets the time that timestamps, the TTL of Events, the retention of
// history and the delays of faults go by. In a synctest bubble none is needed.
func WithClock(clock store.Clock) Option {
	return newOption(func(s *settings) { s.server.Store = []store.Option{store.WithClock(clock)} })
}

// WithRandomSeed makes UIDs and generated names the same in each run.
func WithRandomSeed(seed uint64) Option {
	return newOption(func(s *settings) { s.server.Seed = seed })
}

func (s settings) serverConfig() (config server.Config, err error) {
	config = s.server
	if slices.Contains(s.schemes, nil) {
		return config, errors.New("WithScheme needs a scheme, not nil")
	}
	var clusterScoped []schema.GroupKind
	for _, example := range s.clusterScoped {
		kind, err := s.kindOf(example)
		if err != nil {
			return config, fmt.Errorf("WithClusterScoped: %w", err)
		}
		clusterScoped = append(clusterScoped, kind.GroupKind())
	}
	if config.NewControlPlane == nil {
		if config.Conversion.Webhooks != nil {
			return config, errors.New("the light fake calls no webhook: use kubetest.New, or WithAdmission and WithValidation")
		}
		config.Implied, err = kinds.Imply(s.schemes, clusterScoped)
		if err != nil {
			return config, err
		}
	}
	config.Conversion.Schemes = s.schemes
	config.Mutators, err = s.serverHooks(s.mutators)
	if err != nil {
		return config, fmt.Errorf("WithAdmission: %w", err)
	}
	config.Validators, err = s.serverHooks(s.validators)
	if err != nil {
		return config, fmt.Errorf("WithValidation: %w", err)
	}
	return config, nil
}

// kindOf looks up obj's Go type in the schemes, and falls back on its apiVersion and kind.
func (s settings) kindOf(obj runtime.Object) (schema.GroupVersionKind, error) {
	if isNil(obj) {
		return schema.GroupVersionKind{}, fmt.Errorf("the object is a nil %T", obj)
	}
	stated := obj.GetObjectKind().GroupVersionKind()
	for _, scheme := range append([]*runtime.Scheme{kinds.Scheme()}, s.schemes...) {
		if known, _, err := scheme.ObjectKinds(obj); err == nil {
			return known[max(slices.Index(known, stated), 0)], nil
		}
	}
	if stated.Kind == "" || stated.Version == "" {
		return stated, fmt.Errorf("the kind of a %T is not known: pass its scheme to WithScheme, or set its apiVersion and kind", obj)
	}
	return stated, nil
}
