//go:build kubernetes

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kubedynamic "k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/record"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/internal/kube/builtin"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

// archivedCluster is a real control plane, whose Events are archived in db.
type archivedCluster struct {
	client  kubernetes.Interface
	objects kubedynamic.Interface
	db      *store.DB
	events  *series.Events
	flags   []string // of a component of the control plane
}

func TestAnArchiveOfKubernetes(t *testing.T) {
	config := startKubeAPIServer(t)
	flags := []string{"--kubeconfig=" + kubeconfigFile(t, config), "--secure-port=0", "--leader-elect=false"}
	run(t, "kube-scheduler", flags...)
	run(t, "kube-controller-manager", append(flags, "--controllers=deployment-controller,replicaset-controller,"+
		"replicationcontroller-controller,statefulset-controller,job-controller,garbage-collector-controller")...)

	c := &archivedCluster{client: kubernetes.NewForConfigOrDie(config), objects: kubedynamic.NewForConfigOrDie(config), db: checkedMemoryDB(t), flags: flags}
	archive, events, err := mirror.NewEventArchive(c.db, series.Config{FoldInterval: 100 * time.Millisecond})
	require.NoError(t, err)
	c.events = events
	require.NoError(t, archive.Follow(mirror.Source{Name: "real", Config: config}))

	t.Run("keeps each note of the scheduler", c.keepsTheSchedulersNotes)
	t.Run("keeps each message of a combined Event", c.keepsCombinedMessages)
	t.Run("knows owners from the controllers' Events", c.knowsOwners)
	t.Run("has the names of discovery", c.hasTheNamesOfDiscovery)
	t.Run("selects as the server does", c.selectsAsTheServer)
}

func checkedMemoryDB(t *testing.T) *store.DB {
	db := must(store.OpenMemory())
	storetest.Cleanup(t, db)
	return db
}

func kubeconfigFile(t *testing.T, config *rest.Config) string {
	file := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: c}}],
		clusters: [{name: c, cluster: {server: %q, certificate-authority: %q}}], users: [{name: c, user: {token: %q}}]}`,
		config.Host, config.CAFile, config.BearerToken), 0o600))
	return file
}

func (c *archivedCluster) mapper() meta.RESTMapper {
	return restmapper.NewDiscoveryRESTMapper(must(restmapper.GetAPIGroupResources(c.client.Discovery())))
}

// create takes one object of YAML on each line.
func (c *archivedCluster) create(t *testing.T, lines string) {
	mapper := c.mapper()
	for entry, err := range dynamic.Read("test", []byte(strings.ReplaceAll("# YAML"+lines, "\n{", "\n---\n{"))) {
		require.NoError(t, err)
		mapping := must(mapper.RESTMapping(entry.Object.GroupVersionKind().GroupKind()))
		must(c.objects.Resource(mapping.Resource).Namespace(entry.Object.GetNamespace()).Create(t.Context(), entry.Object, metav1.CreateOptions{}))
	}
}

// noteHistory is how often one note was said, and when last.
type noteHistory struct {
	count int32
	last  int64
}

func (c *archivedCluster) keepsTheSchedulersNotes(t *testing.T) {
	ctx := t.Context()
	// awaitNote waits until the cluster has the note under so many names, and the archive has one true row for each note.
	awaitNote := func(part string, names int) {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			want, found := map[string]noteHistory{}, 0
			for _, e := range must(c.client.CoreV1().Events("default").List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=lonely"})).Items {
				want[e.Message] = noteHistory{want[e.Message].count + series.Count(&e), max(want[e.Message].last, series.LastSeen(&e).UnixMicro())}
				found += strings.Count(e.Message, part)
			}
			require.GreaterOrEqual(t, found, names)

			got := map[string]noteHistory{}
			for _, e := range must(c.events.Timeline(ctx, series.Query{About: corev1.ObjectReference{Name: "lonely"}})) {
				require.NotContains(t, got, e.Message, "it is yet to be folded")
				got[e.Message] = noteHistory{series.Count(e), series.LastSeen(e).UnixMicro()}
			}
			assert.Equal(t, want, got)
		}, patience, 100*time.Millisecond)
	}
	c.create(t, "\n{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: lonely}, spec: {containers: [{name: c, image: i}]}}")
	awaitNote("no nodes available to schedule pods", 1)

	c.create(t, "\n{apiVersion: v1, kind: Node, metadata: {name: full}}")
	awaitNote("0/1 nodes are available: 1 Too many pods", 1)

	run(t, "kube-scheduler", c.flags...) // as after a restart, it says the same under another name
	awaitNote("0/1 nodes are available: 1 Too many pods", 2)
	must(c.events.Fold(ctx))
	awaitNote("no nodes available to schedule pods", 1)
}

// From the tenth message on, client-go patches the message of one Event.
func (c *archivedCluster) keepsCombinedMessages(t *testing.T) {
	broadcaster := record.NewBroadcaster()
	defer broadcaster.Shutdown()
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: c.client.CoreV1().Events("")})
	recorder := broadcaster.NewRecorder(builtin.NewScheme(), corev1.EventSource{Component: "test"})

	var want []string
	for i := range 15 {
		want = append(want, fmt.Sprintf("attempt %d x1", i))
		recorder.Eventf(&corev1.ObjectReference{Kind: "Pod", Namespace: "default", Name: "chatty"}, "Warning", "Failed", "attempt %d", i)
	}
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		var got []string
		for _, e := range must(c.events.Timeline(t.Context(), series.Query{About: corev1.ObjectReference{Name: "chatty"}})) {
			got = append(got, fmt.Sprintf("%s x%d", strings.TrimPrefix(e.Message, "(combined from similar events): "), series.Count(e)))
		}
		assert.ElementsMatch(collect, want, got)
	}, patience, 100*time.Millisecond)
	assert.Len(t, must(c.client.CoreV1().Events("default").List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=chatty"})).Items, 10)
}

func (c *archivedCluster) knowsOwners(t *testing.T) {
	c.create(t, strings.NewReplacer("META", "namespace: default, name: web", "POD", "containers: [{name: c, image: i}]").Replace(`
{apiVersion: apps/v1, kind: Deployment, metadata: {META}, spec: {selector: {matchLabels: {of: d}}, template: {metadata: {labels: {of: d}}, spec: {POD}}}}
{apiVersion: apps/v1, kind: StatefulSet, metadata: {META}, spec: {selector: {matchLabels: {of: s}}, template: {metadata: {labels: {of: s}}, spec: {POD}}}}
{apiVersion: v1, kind: ReplicationController, metadata: {META}, spec: {template: {metadata: {labels: {of: r}}, spec: {POD}}}}
{apiVersion: batch/v1, kind: Job, metadata: {META}, spec: {template: {metadata: {labels: {of: j}}, spec: {restartPolicy: Never, POD}}}}`))

	for owner, label := range map[string]string{"deploy/web": "of=d", "sts/web": "of=s", "rc/web": "of=r", "job/web": "of=j"} {
		require.EventuallyWithT(t, func(collect *assert.CollectT) {
			pods := must(c.client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{LabelSelector: label})).Items
			require.Len(collect, pods, 1)
			var got []types.UID
			for _, e := range must(dynamic.ViewOf(c.db).Events(t.Context(), dynamic.EventQuery{For: owner, Owned: true, Types: []string{"Warning"}})) {
				if e.InvolvedObject.Kind == "Pod" {
					got = append(got, e.InvolvedObject.UID)
				}
			}
			assert.Equal(collect, []types.UID{pods[0].UID}, slices.Compact(got))
		}, patience, 100*time.Millisecond, owner)
	}
}

func (c *archivedCluster) hasTheNamesOfDiscovery(t *testing.T) {
	for _, list := range must(c.client.Discovery().ServerPreferredResources()) {
		for _, r := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, r.Kind).GroupKind()
			assert.ElementsMatch(t, append([]string{r.Name, r.SingularName}, r.ShortNames...), dynamic.NamesOf(kind))
			for _, category := range []string{"all", "api-extensions"} {
				assert.Equal(t, slices.Contains(r.Categories, category), slices.Contains(builtin.PluralsIn(category), r.Name), "%s in %s", r.Name, category)
			}
		}
	}
}

// selectorsToCompare are field names, each of which is tried with each of selectorValues.
var (
	selectorsToCompare = map[string]string{
		"pods": "metadata.name metadata.namespace spec.nodeName spec.host spec.restartPolicy spec.schedulerName spec.serviceAccountName " +
			"spec.hostNetwork status.phase status.podIP status.nominatedNodeName",
		"events": "source reportingComponent reason type involvedObject.kind involvedObject.name involvedObject.namespace " +
			"involvedObject.apiVersion involvedObject.fieldPath involvedObject.uid involvedObject.resourceVersion",
		"nodes": "metadata.name spec.unschedulable", "namespaces": "status.phase", "services": "spec.clusterIP spec.type", "secrets": "type",
		"replicationcontrollers": "status.replicas", "jobs": "status.successful",
		"gadgets": "spec.size spec.lit spec.color",
	}
	selectorValues = strings.Split(",0,1,true,false,full,default,Never,Pending,Active,Pod,Warning,default-scheduler,test,ClusterIP,Opaque,red", ",")
)

func (c *archivedCluster) selectsAsTheServer(t *testing.T) {
	c.create(t, `
{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: bound}, spec: {nodeName: full, hostNetwork: true, containers: [{name: c, image: i}]}}
{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: key}}
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.example.com},
 spec: {group: example.com, scope: Cluster, names: {plural: gadgets, kind: Gadget}, versions: [{name: v1, served: true, storage: true,
  selectableFields: [{jsonPath: .spec.size}, {jsonPath: .spec.lit}, {jsonPath: .spec.color}],
  schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}, lit: {type: boolean}, color: {type: string}}}}}}}]}}`)
	require.Eventually(t, func() bool {
		_, err := c.mapper().ResourceFor(schema.GroupVersionResource{Resource: "gadgets"})
		return err == nil
	}, patience, 100*time.Millisecond)
	c.create(t, `
{apiVersion: example.com/v1, kind: Gadget, metadata: {name: zero}, spec: {size: 0, lit: false, color: ""}}
{apiVersion: example.com/v1, kind: Gadget, metadata: {name: set}, spec: {size: 1, lit: true, color: red}}
{apiVersion: example.com/v1, kind: Gadget, metadata: {name: bare}}`)

	ctx, db, mapper := t.Context(), checkedMemoryDB(t), c.mapper()
	// snapshot imports a resource, and returns its client and the options that list the same version.
	snapshot := func(resource string) (kubedynamic.ResourceInterface, metav1.ListOptions) {
		client := c.objects.Resource(must(mapper.ResourcesFor(schema.GroupVersionResource{Resource: resource}))[0])
		list := must(client.List(ctx, metav1.ListOptions{}))
		require.NotEmpty(t, list.Items, resource)
		must(dynamic.Import(ctx, db, dynamic.Read(resource, must(list.MarshalJSON())), dynamic.ImportOptions{}))
		return client, metav1.ListOptions{ResourceVersion: list.GetResourceVersion(), ResourceVersionMatch: metav1.ResourceVersionMatchExact}
	}
	snapshot("customresourcedefinitions")
	for resource, fields := range selectorsToCompare {
		client, options := snapshot(resource)
		for field := range strings.FieldsSeq(fields) {
			for i, value := range selectorValues {
				options.FieldSelector = field + []string{"=", "!="}[i%2] + value
				var want, got []string
				for _, obj := range must(client.List(ctx, options)).Items {
					want = append(want, obj.GetName())
				}
				for obj, err := range dynamic.Objects(ctx, db, dynamic.Query{Resources: []string{resource}, FieldSelector: options.FieldSelector}) {
					got = append(got, must(obj, err).GetName())
				}
				assert.ElementsMatch(t, want, got, "%s with %s", resource, options.FieldSelector)
			}
		}
	}
}
