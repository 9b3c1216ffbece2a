package mirror_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/mirror"
)

// churn changes a few names in each cluster, and now and then breaks a mirror's connection.
type churn struct {
	t        *testing.T
	random   *rand.Rand
	clusters []*cluster
	step     int
}

func newChurn(t *testing.T, seed uint64) *churn {
	return &churn{t: t, random: rand.New(rand.NewPCG(seed, tier.Seed(t))), clusters: []*cluster{newCluster(t, "a"), newCluster(t, "b"), newCluster(t, "c")}}
}

// sources are one of each sort: a config, base64 versions, and unstructured objects.
func (c *churn) sources() []mirror.Source {
	objects := dynamic.NewForConfigOrDie(c.clusters[2].source().Config).Resource(corev1.SchemeGroupVersion.WithResource("configmaps"))
	return []mirror.Source{c.clusters[0].source(), c.clusters[1].opaqueSource(), {Name: "c", ListerWatcher: &cache.ListWatch{
		ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return objects.List(ctx, o) },
		WatchFuncWithContext: objects.Watch,
	}}}
}

// write gives each value once, and in rising order.
func (c *churn) write(to *cluster) {
	c.step++
	if name := fmt.Sprint("n", c.random.IntN(12)); c.random.IntN(4) == 0 {
		to.delete(name)
	} else {
		to.set(name, fmt.Sprintf("%06d", c.step))
	}
}

func (c *churn) run(steps int) {
	for range steps {
		to := c.clusters[c.random.IntN(len(c.clusters))]
		switch c.random.IntN(40) {
		case 0:
			to.CutWatches(watches)
		case 1:
			to.unseen(func() {
				for range 8 {
					c.write(to)
				}
			})
		case 2:
			to.Inject(fake.Fault{Match: fake.Match{UserAgent: mirrorAgent}, Times: 1, Err: errors.New("unreachable")})
		case 3, 4, 5, 6:
			time.Sleep(time.Duration(c.random.IntN(1500)) * time.Millisecond)
		default:
			c.write(to)
		}
	}
}

// requireConverged compares all that a source has with its copy.
func (c *churn) requireConverged(m *mirror.Mirror[*corev1.ConfigMap]) {
	c.t.Helper()
	pass(3 * time.Minute)
	var want, got []string
	for _, from := range c.clusters {
		list, err := from.client.CoreV1().ConfigMaps("").List(c.t.Context(), metav1.ListOptions{})
		require.NoError(c.t, err)
		for _, obj := range list.Items {
			if from.name == "b" {
				obj.ResourceVersion = pack(obj.ResourceVersion)
			}
			want = append(want, fmt.Sprintln(from.name, obj.Name, obj.ResourceVersion, obj.UID, obj.Data))
		}
	}
	for _, obj := range all(c.t, m, metav1.ListOptions{}) {
		o := mirror.OriginOf(obj)
		got = append(got, fmt.Sprintln(o.Source, o.Name, o.ResourceVersion, obj.UID, obj.Data))
	}
	require.NotEmpty(c.t, want)
	require.Equal(c.t, want, got)
}

// requireOnlyForward fails if any value was stored twice, or after a later one.
func requireOnlyForward(t *testing.T, m *mirror.Mirror[*corev1.ConfigMap]) {
	t.Helper()
	latest := map[string]string{}
	for change, err := range m.Collection().Changes(t.Context(), "", "1") {
		require.NoError(t, err)
		if name, value := change.Object.Name, change.Object.Data["value"]; change.Type != "DELETED" {
			require.Greater(t, value, latest[name], name)
			latest[name] = value
		}
	}
}

func TestThreeSourcesConvergeThroughCutsExpiriesAndRestarts(t *testing.T) {
	tier.SkipIfShort(t)
	for seed := range tier.Pick[uint64](1, 2, 20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, dir := newChurn(t, seed), newDir(t)
				var lists int64
				for range 6 {
					db := openDir(t, dir)
					m := newMirror(t, db, c.sources()...)
					c.run(200)
					for _, status := range m.Status() {
						lists += status.Lists
					}
					require.NoError(t, db.Close())
					c.run(10)
				}
				assert.Greater(t, lists, int64(10), "relists")

				db := openDir(t, dir)
				m := newMirror(t, db, c.sources()...)
				c.requireConverged(m)
				requireOnlyForward(t, m)
			})
		})
	}
}

// observer is an informer, and the versions that it has been told of.
type observer struct {
	mu       sync.Mutex
	versions map[string]string // the latest, by name
	seen     []string          // every one, in order
}

func observe(t *testing.T, m *mirror.Mirror[*corev1.ConfigMap], after func(*corev1.ConfigMap)) *observer {
	o := &observer{versions: map[string]string{}}
	note := func(received any, exists bool) {
		obj := received.(*corev1.ConfigMap)
		o.mu.Lock()
		defer o.mu.Unlock()
		o.seen = append(o.seen, obj.Name+"@"+obj.ResourceVersion)
		if delete(o.versions, obj.Name); exists {
			o.versions[obj.Name] = obj.ResourceVersion
		}
		after(obj)
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: m.Collection().ListWatch(""), ObjectType: &corev1.ConfigMap{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(obj any) { note(obj, true) },
			UpdateFunc: func(_, obj any) { note(obj, true) },
			DeleteFunc: func(obj any) { note(obj, false) },
		},
	})
	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(t.Context()) })
	t.Cleanup(running.Wait)
	require.True(t, cache.WaitForCacheSync(t.Context().Done(), informer.HasSynced))
	return o
}

func TestInformersGetAndListAgreeOnEveryVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newChurn(t, 7)
		m := newMirror(t, openDB(t), c.sources()...)
		observers := []*observer{
			observe(t, m, func(obj *corev1.ConfigMap) {
				obj.ResourceVersion, obj.Labels[mirror.SourceLabel], obj.Data["value"] = pack(obj.ResourceVersion), "spoiled", "spoiled"
			}),
			observe(t, m, func(*corev1.ConfigMap) {}),
			observe(t, m, func(*corev1.ConfigMap) {}),
		}
		c.run(tier.Pick(100, 600, 6000))
		c.requireConverged(m)

		listed := map[string]string{}
		for opts := (metav1.ListOptions{Limit: 5}); ; {
			page, err := m.Collection().List(t.Context(), "", opts)
			require.NoError(t, err)
			for _, obj := range page.Items {
				listed[obj.Name] = obj.ResourceVersion
				got, err := m.Collection().Get(t.Context(), obj.Namespace, obj.Name)
				require.NoError(t, err)
				assert.Equal(t, obj, got)
				exact := metav1.ListOptions{ResourceVersion: obj.ResourceVersion, ResourceVersionMatch: "Exact", FieldSelector: "metadata.name=" + obj.Name}
				assert.Equal(t, []*corev1.ConfigMap{obj}, all(t, m, exact))
			}
			if opts.Continue = page.Continue; opts.Continue == "" {
				break
			}
		}
		var stored []string
		for change, err := range m.Collection().Changes(t.Context(), "", "1") {
			require.NoError(t, err)
			stored = append(stored, change.Object.Name+"@"+change.Object.ResourceVersion)
		}
		for _, o := range observers {
			o.mu.Lock()
			assert.Equal(t, listed, o.versions)
			assert.Equal(t, stored, o.seen)
			o.mu.Unlock()
		}
	})
}
