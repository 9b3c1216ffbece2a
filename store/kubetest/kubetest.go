package kubetest

import (
	"net/http"
	"slices"
	"testing"

	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"

	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/internal/base/opaque"
	"github.com/logbook/logbook/store/internal/cluster/inprocess"
	"github.com/logbook/logbook/store/internal/cluster/server"
	"github.com/logbook/logbook/store/kubetest/internal/controlplane"
)

// New starts a cluster that is closed when the test ends. It fails the test if an option is wrong.
func New(t testing.TB, options ...fake.Option) *fake.Cluster {
	t.Helper()
	options, err := withControlPlane(options)
	if err != nil {
		t.Fatalf("kubetest.New: %v", err)
	}
	return fake.New(t, options...)
}

// Start is [New] for a TestMain or a program. The caller closes the cluster.
func Start(options ...fake.Option) (*fake.Cluster, error) {
	options, err := withControlPlane(options)
	if err != nil {
		return nil, err
	}
	return fake.Start(options...)
}

func withControlPlane(options []fake.Option) ([]fake.Option, error) {
	builtin, err := controlplane.Kinds()
	return slices.Concat([]fake.Option{WithWebhookHandler(nil), newOption(func(c *server.Config) {
		c.NewControlPlane, c.Builtin, c.StrictNamespaces = controlplane.New, builtin, true
	})}, options), err
}

func newOption(configure func(*server.Config)) (option fake.Option) {
	opaque.Set(&option, configure)
	return option
}

// WithWebhookHandler has handler stand for every Service that a webhook configuration or a CRD's
// conversion names. It is called in process, at the webhook's path, and needs no port or certificate.
// A webhook that has a URL is called over the network, with or without this option.
func WithWebhookHandler(handler http.Handler) fake.Option {
	return newOption(func(c *server.Config) { c.Conversion.Webhooks = &inprocess.Webhooks{Handler: handler} })
}

// UserConfig returns a config for a user, who may do only what RBAC allows. That of [fake.Cluster.Config] may do anything.
func UserConfig(cluster *fake.Cluster, name string, groups ...string) *rest.Config {
	config := cluster.Config()
	config.BearerToken = controlplane.TokenOf(name, groups)
	return config
}

// ServiceAccountConfig is [UserConfig] for a service account, which need not exist.
func ServiceAccountConfig(cluster *fake.Cluster, namespace, name string) *rest.Config {
	return UserConfig(cluster, serviceaccount.MakeUsername(namespace, name), serviceaccount.MakeGroupNames(namespace)...)
}
