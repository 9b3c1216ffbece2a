package mirror_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/mirror"
)

func TestMain(m *testing.M) {
	// client-go's reflector logs each fault, and paces its errors by a clock that bubbles do not share.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	utilruntime.ErrorHandlers = nil
	goleak.VerifyTestMain(m)
}

var (
	configMaps = store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"}
	quiet      = store.WithLogger(slog.New(slog.DiscardHandler))
	lists      = fake.Match{Verb: "list", UserAgent: mirrorAgent}
	watches    = fake.Match{Verb: "watch", UserAgent: mirrorAgent}
)

const mirrorAgent = "mirror"

// settle lets a bubble's time pass every pause that a mirror makes after a few failures.
func settle() {
	pass(10 * time.Second)
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func openDB(t *testing.T, options ...store.Option) *store.DB {
	t.Helper()
	db, err := store.OpenMemory(append(options, quiet, store.WithRetention(24*time.Hour))...)
	require.NoError(t, err)
	storetest.Cleanup(t, db)
	return db
}

// newDir returns a directory whose database is checked when the test ends.
func newDir(t *testing.T) string {
	dir := t.TempDir()
	storetest.CleanupDir(t, dir)
	return dir
}

func openDir(t *testing.T, dir string, options ...store.Option) *store.DB {
	t.Helper()
	db, err := store.Open(dir, append(options, quiet, store.WithRetention(24*time.Hour))...)
	require.NoError(t, err)
	storetest.Cleanup(t, db)
	return db
}

func newMirror(t *testing.T, db *store.DB, sources ...mirror.Source) *mirror.Mirror[*corev1.ConfigMap] {
	t.Helper()
	m, err := mirror.New(db, configMaps)
	require.NoError(t, err)
	follow(t, m, sources...)
	return m
}

func follow[T codec.Object](t *testing.T, m *mirror.Mirror[T], sources ...mirror.Source) {
	t.Helper()
	t.Cleanup(m.Close)
	for _, source := range sources {
		require.NoError(t, m.Follow(source))
	}
	require.NoError(t, m.WaitForSync(t.Context()))
}

// cluster is a source, and a client that changes it.
type cluster struct {
	*fake.Cluster
	t      *testing.T
	name   string
	client kubernetes.Interface
}

func newCluster(t *testing.T, name string, options ...fake.Option) *cluster {
	c := fake.New(t, options...)
	return &cluster{c, t, name, kubernetes.NewForConfigOrDie(c.Config())}
}

func (c *cluster) source() mirror.Source {
	config := c.Config()
	config.UserAgent = mirrorAgent
	return mirror.Source{Name: c.name, Config: config}
}

// pagesServed counts the mirror's list requests, less the small ones by which it verifies its position.
func (c *cluster) pagesServed() (pages int) {
	for _, request := range c.Requests(lists) {
		if isPage(request.Query.Get("limit")) {
			pages++
		}
	}
	return pages
}

func isPage(limit string) bool {
	return limit == "500" || limit == ""
}

func configMap(name, value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}, Data: map[string]string{"value": value}}
}

func (c *cluster) set(name, value string) *corev1.ConfigMap {
	return c.put(configMap(name, value))
}

func (c *cluster) put(obj *corev1.ConfigMap) *corev1.ConfigMap {
	c.t.Helper()
	client := c.client.CoreV1().ConfigMaps(obj.Namespace)
	stored, err := client.Update(c.t.Context(), obj, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		stored, err = client.Create(c.t.Context(), obj, metav1.CreateOptions{})
	}
	require.NoError(c.t, err)
	return stored
}

func (c *cluster) delete(name string) {
	c.t.Helper()
	if err := c.client.CoreV1().ConfigMaps("ns").Delete(c.t.Context(), name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		require.NoError(c.t, err)
	}
}

// unseen makes changes that a mirror can learn of only by listing.
func (c *cluster) unseen(change func()) {
	release := c.HoldWatches(watches)
	change()
	c.ExpireHistory()
	c.CutWatches(watches)
	release()
}

// opaqueSource hands out versions as a multi-cluster proxy does, and refuses any other.
func (c *cluster) opaqueSource() mirror.Source {
	client := kubernetes.NewForConfigOrDie(c.source().Config).CoreV1().ConfigMaps("")
	return mirror.Source{Name: c.name, ListerWatcher: &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			opts.ResourceVersion = unpack(c.t, opts.ResourceVersion)
			list, err := client.List(ctx, opts)
			list.ResourceVersion = pack(list.ResourceVersion)
			for i := range list.Items {
				list.Items[i].ResourceVersion = pack(list.Items[i].ResourceVersion)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			opts.ResourceVersion = unpack(c.t, opts.ResourceVersion)
			w, err := client.Watch(ctx, opts)
			if err != nil {
				return nil, err
			}
			return packed(ctx, w), nil
		},
	}}
}

// packed is like watch.Filter, which leaves a goroutine behind if its reader goes away.
func packed(ctx context.Context, w watch.Interface) watch.Interface {
	events := make(chan watch.Event)
	go func() {
		defer close(events)
		defer w.Stop()
		for event := range w.ResultChan() {
			if obj, ok := event.Object.(*corev1.ConfigMap); ok {
				obj.ResourceVersion = pack(obj.ResourceVersion)
			}
			select {
			case events <- event:
			case <-ctx.Done():
				return
			}
		}
	}()
	return watch.NewProxyWatcher(events)
}

func pack(version string) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, `{"member": %q}`, version))
}

func unpack(t *testing.T, packed string) (version string) {
	if packed != "" {
		text, err := base64.StdEncoding.DecodeString(packed)
		assert.NoError(t, err)
		_, err = fmt.Sscanf(string(text), `{"member": %q}`, &version)
		assert.NoError(t, err)
	}
	return version
}

func all[T codec.Object](t *testing.T, m *mirror.Mirror[T], opts metav1.ListOptions) []T {
	t.Helper()
	list, err := m.Collection().List(t.Context(), "", opts)
	require.NoError(t, err)
	return list.Items
}

// values returns the value of each object, by local name.
func values(t *testing.T, m *mirror.Mirror[*corev1.ConfigMap]) map[string]string {
	t.Helper()
	found := map[string]string{}
	for _, obj := range all(t, m, metav1.ListOptions{}) {
		found[obj.Name] = obj.Data["value"]
	}
	return found
}

// history describes the changes since a version, as "ADDED east.a=1".
func history(t *testing.T, m *mirror.Mirror[*corev1.ConfigMap], since string) (changes []string) {
	t.Helper()
	for c, err := range m.Collection().Changes(t.Context(), "", since) {
		require.NoError(t, err)
		changes = append(changes, fmt.Sprintf("%s %s=%s", c.Type, c.Object.Name, c.Object.Data["value"]))
	}
	return changes
}

func head(db *store.DB) string {
	return db.Stats().Revision.String()
}

func statusOf[T codec.Object](t *testing.T, m *mirror.Mirror[T], source string) mirror.Status {
	t.Helper()
	for _, status := range m.Status() {
		if status.Source == source {
			return status
		}
	}
	require.FailNow(t, "no status", "of %q", source)
	return mirror.Status{}
}

func errorOf[T any](_ T, err error) error {
	return err
}
