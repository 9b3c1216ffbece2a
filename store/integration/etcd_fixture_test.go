package integration

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcd"
	"github.com/logbook/logbook/store/internal/testing/model"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

// replica is a DB on etcd, with a collection of Events and a client whose calls can be made to fail.
type replica struct {
	*link
	t      *testing.T
	config etcd.Config
	db     *store.DB
	events *store.Collection[*corev1.Event]
}

func (c *etcdCluster) config(t *testing.T) etcd.Config {
	return etcd.Config{Client: c.client(t), Prefix: "/" + t.Name() + "/"}
}

func (c *etcdCluster) replica(t *testing.T, options ...store.Option) *replica {
	return openReplica(t, c.config(t), options...)
}

func openReplica(t *testing.T, config etcd.Config, options ...store.Option) *replica {
	t.Helper()
	r := &replica{link: interpose(config.Client), t: t, config: config}
	r.db = must(etcd.Open(t.Context(), config, options...))
	storetest.Cleanup(t, r.db)
	r.events = must(store.NewCollection(r.db, model.Resource()))
	return r
}

func (r *replica) create(name string) (version string) {
	r.t.Helper()
	created, err := r.events.Create(r.t.Context(), model.NewEvent("ns", name))
	require.NoError(r.t, err)
	return created.ResourceVersion
}

func (r *replica) count(ctx context.Context, name string) (*corev1.Event, error) {
	return r.events.Modify(ctx, "ns", name, func(e *corev1.Event) error { e.Count++; return nil })
}

func (r *replica) update(name string) (version string) {
	r.t.Helper()
	updated, err := r.count(r.t.Context(), name)
	require.NoError(r.t, err)
	return updated.ResourceVersion
}

func (r *replica) delete(name string) (version string) {
	r.t.Helper()
	deleted, err := r.events.Delete(r.t.Context(), "ns", name, nil)
	require.NoError(r.t, err)
	return deleted.ResourceVersion
}

// list writes each Event as name@version.
func (r *replica) list(opts metav1.ListOptions) (items []string) {
	r.t.Helper()
	list, err := r.events.List(r.t.Context(), "", opts)
	require.NoError(r.t, err)
	for _, e := range list.Items {
		items = append(items, e.Name+"@"+e.ResourceVersion)
	}
	return items
}

func (r *replica) watch(opts metav1.ListOptions) watch.Interface {
	return must(r.events.Watch(r.t.Context(), "", opts))
}

func from(version string) metav1.ListOptions {
	return metav1.ListOptions{ResourceVersion: version}
}

func expect(t *testing.T, w watch.Interface, want ...string) {
	t.Helper()
	for _, event := range want {
		require.Equal(t, event, model.Describe(model.Next(t, w)))
	}
}

// inParallel calls task for each i below n, and waits.
func inParallel(n int, task func(i int)) {
	var tasks sync.WaitGroup
	for i := range n {
		tasks.Go(func() { task(i) })
	}
	tasks.Wait()
}

func countKeys(t *testing.T, config etcd.Config, under string) int64 {
	return must(config.Client.Get(t.Context(), config.Prefix+under, clientv3.WithPrefix(), clientv3.WithCountOnly())).Count
}

// compactEtcd drops all of etcd's own history.
func compactEtcd(t *testing.T, client *clientv3.Client) {
	must(client.Compact(t.Context(), must(client.Put(t.Context(), "/unrelated", "")).Header.Revision))
}

// logBuffer keeps what a DB logs.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) option() store.Option {
	return store.WithLogger(slog.New(slog.NewTextHandler(b, nil)))
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *logBuffer) await(t *testing.T, text string) {
	t.Helper()
	assert.Eventually(t, func() bool { return strings.Contains(b.String(), text) }, patience, time.Millisecond, text)
}
