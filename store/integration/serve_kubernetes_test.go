//go:build kubernetes

package integration

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// logbookServer is the command "logbook serve".
type logbookServer struct {
	t                 testing.TB
	program, dir, url string
	metricsURL        string
	cmd               *exec.Cmd
	client            *clientv3.Client
}

func newLogbookServer(t testing.TB, program string) *logbookServer {
	s := &logbookServer{t: t, program: program, dir: filepath.Join(t.TempDir(), "data"), url: "http://" + freeAddress(), metricsURL: "http://" + freeAddress()}
	s.client = must(clientv3.New(clientv3.Config{Endpoints: []string{s.url}, Logger: zap.NewNop()}))
	t.Cleanup(func() { _ = s.client.Close() })
	return s
}

func (s *logbookServer) start() {
	var log bytes.Buffer
	cmd := exec.Command(s.program, "serve", s.dir, "--listen-client-urls", s.url, "--listen-metrics-urls", s.metricsURL)
	cmd.Stderr, s.cmd = &log, cmd
	require.NoError(s.t, cmd.Start())
	s.t.Cleanup(func() {
		if cmd.ProcessState == nil {
			assert.NoError(s.t, cmd.Process.Signal(syscall.SIGTERM))
			assert.NoError(s.t, cmd.Wait(), "%s", &log)
			s.logbook("check")
		}
	})
	awaitHealth(s.t, s.metricsURL)
}

func awaitHealth(t testing.TB, url string) {
	require.Eventually(t, func() bool {
		response, err := http.Get(url + "/health")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}, patience, 2*time.Millisecond)
}

func (s *logbookServer) kill() {
	require.NoError(s.t, s.cmd.Process.Kill())
	require.Error(s.t, s.cmd.Wait())
}

// logbook runs another subcommand on the server's directory.
func (s *logbookServer) logbook(subcommand string, args ...string) string {
	output, err := exec.Command(s.program, append([]string{subcommand, s.dir}, args...)...).CombinedOutput()
	require.NoError(s.t, err, "%s", output)
	return string(output)
}

// controlPlane is Kubernetes' own three programs on a logbookServer.
type controlPlane struct {
	*kubernetes.Clientset
	server *logbookServer
}

func TestKubernetesRunsOnLogbookServe(t *testing.T) {
	t.Parallel()
	server := newLogbookServer(t, build(t, "cmd/logbook"))
	server.start()
	config := startKubeAPIServerOn(t, server.url, fewerPlugins, "--event-ttl=5s", "--etcd-compaction-interval=10s")
	kubeconfig := writeKubeconfig(t, config)
	run(t, "kube-controller-manager", "--kubeconfig="+kubeconfig, "--secure-port=0", "--leader-elect=false", "--controllers=*,-node-lifecycle-controller")
	run(t, "kube-scheduler", "--kubeconfig="+kubeconfig, "--secure-port=0", "--leader-elect=false")
	c := controlPlane{kubernetes.NewForConfigOrDie(config), server}

	t.Run("a Deployment gets its Pods", c.testDeployment)
	t.Run("the command reads the cluster", c.testCommand)
	t.Run("a namespace is deleted with its contents", c.testNamespaceDeletion)
	t.Run("an Event expires", c.testExpiry)
	t.Run("compaction runs", c.testCompaction)
	t.Run("a consistent list is served from the cache", c.testConsistentList)
	t.Run("a kill loses nothing", c.testKill)
}

func (c controlPlane) createNamespace(t *testing.T, name string) {
	must(c.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}))
}

func (c controlPlane) testDeployment(t *testing.T) {
	room := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("100")}
	must(c.CoreV1().Nodes().Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "n1"}, Status: corev1.NodeStatus{Capacity: room, Allocatable: room},
	}, metav1.CreateOptions{}))
	c.createNamespace(t, "shop")
	labels := map[string]string{"app": "web"}
	must(c.AppsV1().Deployments("shop").Create(t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: appsv1.DeploymentSpec{Replicas: new(int32(3)), Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web"}}, TerminationGracePeriodSeconds: new(int64(0))}, // there is no kubelet
		}},
	}, metav1.CreateOptions{}))
	require.Eventually(t, func() bool {
		return len(must(c.CoreV1().Pods("shop").List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=n1"})).Items) == 3
	}, patience, 50*time.Millisecond)
}

func (c controlPlane) testCommand(t *testing.T) {
	for _, args := range [][]string{{"changes", c.server.dir, "-A"}, {"history", c.server.dir, "deployment", "web", "-n", "shop"}} {
		assert.EventuallyWithT(t, func(attempt *assert.CollectT) { // a compaction may come between the change and the command
			patch := fmt.Appendf(nil, `{"metadata":{"labels":{"tried":"%d"}}}`, time.Now().UnixNano())
			must(c.AppsV1().Deployments("shop").Patch(t.Context(), "web", types.MergePatchType, patch, metav1.PatchOptions{}))
			output, err := exec.Command(c.server.program, args...).CombinedOutput()
			assert.NoError(attempt, err)
			assert.Contains(attempt, string(output), "MODIFIED")
			assert.Contains(attempt, string(output), "web")
		}, patience, 50*time.Millisecond)
	}
	assert.Equal(t, 3, strings.Count(c.server.logbook("get", "pods", "-n", "shop"), "web-"))
	assert.Contains(t, c.server.logbook("get", "nodes"), "n1")
	assert.Contains(t, c.server.logbook("get", "svc", "kubernetes", "-o", "yaml"), "clusterIP: 10.0.0.1")
	assert.Contains(t, c.server.logbook("backup", filepath.Join(t.TempDir(), "backup")), "Backed up")

	c.createEvent(t, "seen")
	assert.Contains(t, c.server.logbook("events", "-A"), "Tested")
	metrics := must(http.Get(c.server.metricsURL + "/metrics"))
	defer metrics.Body.Close()
	assert.Regexp(t, `logbook_resource_objects\{[^}]*resource="pods"[^}]*\} 3`, string(must(io.ReadAll(metrics.Body))))
}

func (c controlPlane) testNamespaceDeletion(t *testing.T) {
	require.NoError(t, c.CoreV1().Namespaces().Delete(t.Context(), "shop", metav1.DeleteOptions{}))
	require.Eventually(t, func() bool {
		_, err := c.CoreV1().Namespaces().Get(t.Context(), "shop", metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	}, patience, 50*time.Millisecond)
	for _, kv := range must(c.server.client.Get(t.Context(), "/registry/", clientv3.WithPrefix(), clientv3.WithKeysOnly())).Kvs {
		assert.NotContains(t, string(kv.Key), "/shop")
	}
}

func (c controlPlane) createEvent(t *testing.T, name string) {
	must(c.CoreV1().Events("default").Create(t.Context(), &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: name}, InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: "default", Name: "web"}, Reason: "Tested",
	}, metav1.CreateOptions{}))
}

func (c controlPlane) testExpiry(t *testing.T) {
	c.createEvent(t, "brief")
	require.Eventually(t, func() bool {
		_, err := c.CoreV1().Events("default").Get(t.Context(), "brief", metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	}, patience, 50*time.Millisecond)
}

func (c controlPlane) testCompaction(t *testing.T) {
	var told int64 // what the apiserver's compactor says that it has done
	require.Eventually(t, func() bool {
		if kvs := must(c.server.client.Get(t.Context(), "compact_rev_key")).Kvs; len(kvs) > 0 && kvs[0].Version >= 3 {
			told = must(strconv.ParseInt(string(kvs[0].Value), 10, 64))
		}
		_, err := c.server.client.Get(t.Context(), "any", clientv3.WithRev(max(told-1, 0)))
		return err == rpctypes.ErrCompacted //nolint:errorlint // as kube-apiserver compares it
	}, patience, 50*time.Millisecond)
	must(c.server.client.Get(t.Context(), "any", clientv3.WithRev(told)))
}

// metric returns the sum of the apiserver's series whose names and labels match.
func (c controlPlane) metric(t *testing.T, pattern string) (sum float64) {
	all := must(c.RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context()))
	for _, match := range regexp.MustCompile(`(?m)^`+pattern+`\S* (\S+)$`).FindAllSubmatch(all, -1) {
		sum += must(strconv.ParseFloat(string(match[1]), 64))
	}
	return sum
}

func (c controlPlane) testConsistentList(t *testing.T) {
	const fromCache = `apiserver_watch_cache_consistent_read_total\{fallback="false",group="",resource="secrets",success="true"`
	before := c.metric(t, fromCache)
	for i := range 5 { // the write is to another resource, so only progress can bring the cache up to it
		written := must(c.CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("other-", i)}}, metav1.CreateOptions{}))
		listed := must(c.CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{}))
		assert.GreaterOrEqual(t, must(strconv.Atoi(listed.ResourceVersion)), must(strconv.Atoi(written.ResourceVersion)))
	}
	assert.GreaterOrEqual(t, c.metric(t, fromCache), before+5)
	assert.Zero(t, c.metric(t, `apiserver_watch_cache_consistent_read_total\{fallback="true"`))
}

func (c controlPlane) testKill(t *testing.T) {
	const cacheLists = `apiserver_watch_cache_initializations_total`
	c.createNamespace(t, "load")
	configMaps, cacheListsBefore := c.CoreV1().ConfigMaps("load"), c.metric(t, cacheLists)
	require.Positive(t, cacheListsBefore)

	var lists atomic.Int64
	informer := cache.NewSharedInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			lists.Add(1)
			return configMaps.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if options.SendInitialEvents != nil && *options.SendInitialEvents {
				lists.Add(1)
			}
			return configMaps.Watch(ctx, options)
		},
	}, &corev1.ConfigMap{}, 0)
	go informer.RunWithContext(t.Context())
	require.True(t, cache.WaitForCacheSync(t.Context().Done(), informer.HasSynced))
	listsBefore := lists.Load()

	var acknowledged sync.Map // the version of each name
	var writes atomic.Int64
	var writers sync.WaitGroup
	writing, stop := context.WithCancel(t.Context())
	defer stop()
	for range 8 {
		writers.Go(func() {
			for writing.Err() == nil {
				if created, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "c-"}}, metav1.CreateOptions{}); err == nil {
					acknowledged.Store(created.Name, created.ResourceVersion)
					writes.Add(1)
				}
			}
		})
	}
	awaitWrites := func() {
		target := writes.Load() + 500
		require.Eventually(t, func() bool { return writes.Load() >= target }, patience, time.Millisecond)
	}
	for range 3 {
		awaitWrites()
		c.server.kill()
		c.server.start()
	}
	awaitWrites()
	stop()
	writers.Wait()

	stored := map[string]string{}
	for _, kv := range must(c.server.client.Get(t.Context(), "/registry/configmaps/load/", clientv3.WithPrefix(), clientv3.WithKeysOnly())).Kvs {
		stored[filepath.Base(string(kv.Key))] = fmt.Sprint(kv.ModRevision)
	}
	for name, version := range acknowledged.Range {
		require.Equal(t, version, stored[name.(string)], name)
	}
	assert.Eventually(t, func() bool { return len(informer.GetStore().ListKeys()) == len(stored) }, patience, 10*time.Millisecond)
	assert.Equal(t, listsBefore, lists.Load(), "the informer has not listed again")
	assert.InDelta(t, cacheListsBefore, c.metric(t, cacheLists), 0, "nor has any watch cache")
	t.Logf("%d writes were acknowledged, and %d objects are stored", writes.Load(), len(stored))
}

func TestKubernetesGoesOnFromItsImportedEtcd(t *testing.T) {
	t.Parallel()
	source, server := startEtcd(t, 1).endpoints()[0], newLogbookServer(t, build(t, "cmd/logbook"))
	var before *corev1.ConfigMap
	var services *corev1.ServiceList
	newService := func(t *testing.T, client *kubernetes.Clientset, name, ip string) error {
		_, err := client.CoreV1().Services("default").Create(t.Context(), &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{ClusterIP: ip, Ports: []corev1.ServicePort{{Port: 80}}},
		}, metav1.CreateOptions{})
		return err
	}
	require.True(t, t.Run("on etcd", func(t *testing.T) {
		client := kubernetes.NewForConfigOrDie(startKubeAPIServerOn(t, source))
		require.NoError(t, newService(t, client, "web", "10.0.0.7"))
		services = must(client.CoreV1().Services("").List(t.Context(), metav1.ListOptions{}))
		before = must(client.CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}}, metav1.CreateOptions{}))
	}))

	server.logbook("import", "--etcd-servers", source)
	server.start()
	client := kubernetes.NewForConfigOrDie(startKubeAPIServerOn(t, server.url))
	configMaps := client.CoreV1().ConfigMaps("default")
	assert.Equal(t, before, must(configMaps.Get(t.Context(), "settings", metav1.GetOptions{})))
	assert.Subset(t, must(client.CoreV1().Services("").List(t.Context(), metav1.ListOptions{})).Items, services.Items)
	assert.ErrorContains(t, newService(t, client, "other", "10.0.0.7"), "already allocated")

	w := must(configMaps.Watch(t.Context(), from(must(configMaps.List(t.Context(), metav1.ListOptions{})).ResourceVersion)))
	defer w.Stop()
	before.Data = map[string]string{"moved": "yes"}
	updated := must(configMaps.Update(t.Context(), before, metav1.UpdateOptions{}))
	assert.Greater(t, must(strconv.Atoi(updated.ResourceVersion)), must(strconv.Atoi(before.ResourceVersion)))
	assert.Equal(t, watch.Modified, (<-w.ResultChan()).Type)
}

func TestKubernetesOperatorsCanUseEtcdctl(t *testing.T) {
	t.Parallel()
	server, program := newLogbookServer(t, build(t, "cmd/logbook")), buildTool(t, "go.etcd.io/etcd/etcdctl/v3")
	server.start()
	command := func(line string) *exec.Cmd {
		return exec.CommandContext(t.Context(), program, append([]string{"--endpoints", server.url}, strings.Fields(line)...)...)
	}
	for _, step := range [][2]string{
		{"put /a/1 one", "^OK\n$"},
		{"put /a/2 two", "^OK\n$"},
		{"put /a/1 three --prev-kv", "^OK\n/a/1\none\n$"},
		{"get /a/ --prefix --sort-by=MODIFY --order=ASCEND", "^/a/2\ntwo\n/a/1\nthree\n$"},
		{"get /a/1 --rev 2 --print-value-only", "^one\n$"},
		{"del /a/ --prefix", "^2\n$"},
		{"compaction 3", "^compacted revision 3\n$"},
		{"lease grant 60", `granted with TTL\(60s\)`},
		{"endpoint health --cluster", regexp.QuoteMeta(server.url) + " is healthy"},
		{"endpoint status", regexp.QuoteMeta(server.url) + `, [0-9a-f]+, 3\.7\.0, `},
		{"member list", "started, default, , " + regexp.QuoteMeta(server.url)},
	} {
		output, err := command(step[0]).CombinedOutput()
		require.NoError(t, err, "%s: %s", step[0], output)
		assert.Regexp(t, step[1], string(output), step[0])
	}
	output, err := command("defrag").CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(output), "logbook shrink")

	const want = "PUT\n/a/1\nthree\nDELETE\n/a/1\n\nDELETE\n/a/2\n\n"
	watcher, got := command("watch /a/ --prefix --rev 4"), make([]byte, len(want))
	stdout := must(watcher.StdoutPipe())
	require.NoError(t, watcher.Start())
	t.Cleanup(func() { _ = watcher.Wait() })
	must(io.ReadFull(stdout, got))
	assert.Equal(t, want, string(got))
}

// buildTool compiles one of this module's tools.
func buildTool(t testing.TB, path string) (program string) {
	return goCommand(t, "tool", "-n", path)
}
