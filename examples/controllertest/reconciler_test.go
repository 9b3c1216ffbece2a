package controllertest

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/logbook/logbook/store/fake"
)

var (
	scheme = NewScheme()
	blog   = client.ObjectKey{Namespace: "default", Name: "blog"}
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	m.Run()
}

func newSite() *Site {
	return &Site{ObjectMeta: metav1.ObjectMeta{Namespace: blog.Namespace, Name: blog.Name}, Spec: SiteSpec{Host: "blog.example.com"}}
}

type records struct{ sync.Map }

func (r *records) Publish(host string) error  { r.Store(host, true); return nil }
func (r *records) Withdraw(host string) error { r.Delete(host); return nil }

func (r *records) has(host string) bool {
	_, found := r.Load(host)
	return found
}

func newCluster(t *testing.T, seeds ...runtime.Object) (*fake.Cluster, client.Client) {
	cluster := fake.New(t, fake.WithScheme(scheme), fake.WithFiles("crd.yaml"), fake.WithObjects(seeds...), fake.WithGarbageCollection())
	c, err := client.New(cluster.Config(), client.Options{Scheme: scheme})
	require.NoError(t, err)
	return cluster, c
}

// The first tests call the reconciler themselves.

func TestASecondPassWritesNothing(t *testing.T) {
	cluster, c := newCluster(t, newSite())
	reconciler := &Reconciler{c, &records{}}
	_, err := reconciler.Reconcile(t.Context(), ctrl.Request{NamespacedName: blog})
	require.NoError(t, err)

	cluster.ClearRequests()
	_, err = reconciler.Reconcile(t.Context(), ctrl.Request{NamespacedName: blog})
	require.NoError(t, err)
	assert.Equal(t, "[get sites default/blog get configmaps default/blog]", fmt.Sprint(cluster.Requests(fake.Match{})))
}

func TestATerminatingSiteLeavesDNS(t *testing.T) {
	site, dns := newSite(), &records{}
	site.DeletionTimestamp, site.Finalizers = new(metav1.Now()), []string{finalizer}
	require.NoError(t, dns.Publish(site.Spec.Host))
	_, c := newCluster(t, site)

	_, err := (&Reconciler{c, dns}).Reconcile(t.Context(), ctrl.Request{NamespacedName: blog})
	require.NoError(t, err)
	assert.False(t, dns.has(site.Spec.Host))
	assert.True(t, apierrors.IsNotFound(c.Get(t.Context(), blog, site)))
}

func TestTheCRDKeepsAHostFixed(t *testing.T) {
	_, c := newCluster(t)
	site := newSite()
	require.NoError(t, c.Create(t.Context(), site))
	site.Spec.Host = "elsewhere.example.com"
	assert.ErrorContains(t, c.Update(t.Context(), site), "a site cannot move")
}

// The others run a manager in a synctest bubble, where a minute's sleep takes no
// time and outlasts each backoff.

func startManager(t *testing.T, cluster *fake.Cluster, dns DNS) {
	manager, err := ctrl.NewManager(cluster.Config(), ctrl.Options{
		Scheme: scheme, Metrics: server.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
		LeaderElection: true, LeaderElectionID: "sites", LeaderElectionNamespace: "default",
	})
	require.NoError(t, err)
	require.NoError(t, (&Reconciler{manager.GetClient(), dns}).SetupWithManager(manager))
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, manager.Start(t.Context())) })
	t.Cleanup(running.Wait)
}

func TestTheLifeOfASite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, site, page, dns := t.Context(), newSite(), &corev1.ConfigMap{}, &records{}
		cluster, c := newCluster(t)
		startManager(t, cluster, dns)

		require.NoError(t, c.Create(ctx, site))
		time.Sleep(time.Minute)
		require.NoError(t, c.Get(ctx, blog, page))
		assert.Equal(t, "Hello", page.Data["index.html"], "the CRD's default")
		assert.True(t, dns.has(site.Spec.Host))

		require.NoError(t, c.Delete(ctx, page))
		time.Sleep(time.Minute)
		assert.NoError(t, c.Get(ctx, blog, page), "it is made again")

		require.NoError(t, c.Delete(ctx, site))
		time.Sleep(time.Minute)
		assert.False(t, dns.has(site.Spec.Host))
		assert.True(t, apierrors.IsNotFound(c.Get(ctx, blog, site)))
		assert.True(t, apierrors.IsNotFound(c.Get(ctx, blog, page)), "it is garbage")
	})
}

func TestItRecoversFromServerErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		site := newSite()
		cluster, c := newCluster(t, site)
		creations := fake.Match{Verb: "create", Resource: "configmaps"}
		cluster.Inject(fake.Fault{Match: creations, Times: 3, Err: apierrors.NewServiceUnavailable("unwell")})
		cluster.ConflictOnce(fake.Match{Resource: "sites/status"})
		startManager(t, cluster, &records{})

		time.Sleep(time.Minute)
		require.NoError(t, c.Get(t.Context(), blog, site))
		assert.Equal(t, site.Generation, site.Status.ObservedGeneration)
		assert.Equal(t, http.StatusCreated, cluster.Requests(creations)[3].Code)
	})
}
