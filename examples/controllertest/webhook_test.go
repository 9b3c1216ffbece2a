package controllertest

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/conversion"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/kubetest"
)

// inProcess is a manager's webhook server that opens no port and reads no certificate.
type inProcess struct{ webhook.Server }

func (inProcess) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

func TestWebhooksRunUnderAManager(t *testing.T) {
	scheme, mux := newSchemeWithOldSites(), http.NewServeMux()
	cluster := kubetest.New(t, fake.WithScheme(scheme), fake.WithFiles("testdata"), kubetest.WithWebhookHandler(mux))
	manager, err := ctrl.NewManager(cluster.Config(), ctrl.Options{
		Scheme:        scheme,
		Metrics:       metricsserver.Options{BindAddress: "0"},
		WebhookServer: inProcess{webhook.NewServer(webhook.Options{WebhookMux: mux})},
	})
	require.NoError(t, err)
	require.NoError(t, ctrl.NewWebhookManagedBy(manager, &Site{}).WithDefaulter(siteRules{}).WithValidator(siteRules{}).Complete())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, manager.Start(t.Context())) })
	t.Cleanup(running.Wait)

	old := &oldSite{ObjectMeta: newSite().ObjectMeta, Domain: "BLOG.example.com"}
	require.NoError(t, manager.GetClient().Create(t.Context(), old))
	site := &Site{}
	require.NoError(t, manager.GetAPIReader().Get(t.Context(), blog, site))
	assert.Equal(t, "blog.example.com", site.Spec.Host, "it was converted, and defaulted")
	assert.ErrorContains(t, manager.GetClient().Delete(t.Context(), site), "a site stays")
}

func TestTheLightFakeConvertsByTheSameMethods(t *testing.T) {
	scheme := newSchemeWithOldSites()
	c, err := client.New(fake.New(t, fake.WithScheme(scheme), fake.WithFiles("testdata")).Config(), client.Options{Scheme: scheme})
	require.NoError(t, err)
	require.NoError(t, c.Create(t.Context(), newSite()))
	old := &oldSite{}
	require.NoError(t, c.Get(t.Context(), blog, old))
	assert.Equal(t, "blog.example.com", old.Domain)
}

type siteRules struct{}

func (siteRules) Default(_ context.Context, site *Site) error {
	site.Spec.Host = strings.ToLower(site.Spec.Host)
	return nil
}

func (siteRules) ValidateCreate(context.Context, *Site) (admission.Warnings, error) { return nil, nil }

func (siteRules) ValidateUpdate(_ context.Context, _, _ *Site) (admission.Warnings, error) {
	return nil, nil
}

func (siteRules) ValidateDelete(context.Context, *Site) (admission.Warnings, error) {
	return nil, errors.New("a site stays")
}

// oldSite is a Site of v1beta1.
type oldSite struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Domain string `json:"domain"`
}

func (*Site) Hub() {}

func (s *oldSite) DeepCopyObject() runtime.Object {
	return &oldSite{s.TypeMeta, *s.DeepCopy(), s.Domain}
}

func (s *oldSite) ConvertTo(hub conversion.Hub) error {
	hub.(*Site).ObjectMeta, hub.(*Site).Spec.Host = s.ObjectMeta, s.Domain
	return nil
}

func (s *oldSite) ConvertFrom(hub conversion.Hub) error {
	s.ObjectMeta, s.Domain = hub.(*Site).ObjectMeta, hub.(*Site).Spec.Host
	return nil
}

func newSchemeWithOldSites() *runtime.Scheme {
	scheme, version := NewScheme(), schema.GroupVersion{Group: "example.com", Version: "v1beta1"}
	scheme.AddKnownTypeWithName(version.WithKind("Site"), &oldSite{})
	metav1.AddToGroupVersion(scheme, version)
	return scheme
}
