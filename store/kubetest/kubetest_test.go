package kubetest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/openapi3"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/kubetest"
)

var (
	widgets     = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}
	withWidgets = fake.WithFiles("testdata/widgets.yaml")
)

func TestANewClusterHasWhatARealOneHas(t *testing.T) {
	f := start(t)
	assert.Len(t, must(f.CoreV1().Namespaces().List(f.ctx, all)).Items, 4)
	assert.Equal(t, "10.0.0.1", must(f.CoreV1().Services("default").Get(f.ctx, "kubernetes", get)).Spec.ClusterIP)
	assert.NoError(t, failure(f.RbacV1().ClusterRoles().Get(f.ctx, "cluster-admin", get)))
	assert.NoError(t, failure(f.RbacV1().Roles("kube-system").Get(f.ctx, "extension-apiserver-authentication-reader", get)))
	assert.NoError(t, failure(f.FlowcontrolV1().FlowSchemas().Get(f.ctx, "exempt", get)))
	assert.NoError(t, failure(f.DiscoveryV1().EndpointSlices("default").Get(f.ctx, "kubernetes", get)))

	pod := newPod("critical")
	pod.Spec.PriorityClassName = "system-node-critical"
	assert.EqualValues(t, 2_000_001_000, *must(f.CoreV1().Pods("kube-system").Create(f.ctx, pod, create)).Spec.Priority)
	assert.True(t, apierrors.IsNotFound(failure(f.CoreV1().Pods("missing").Create(f.ctx, pod, create))))
}

func TestEachStoredKindCanBeListedAndShownAsATable(t *testing.T) {
	f, listed := start(t), 0
	_, lists, err := f.Discovery().ServerGroupsAndResources()
	require.NoError(t, err)
	for _, list := range lists {
		root := map[bool]string{true: "/api", false: "/apis"}[list.GroupVersion == "v1"]
		for _, r := range list.APIResources {
			if r.Verbs.String() == "[create delete deletecollection get list patch update watch]" {
				var table metav1.Table
				request := f.RESTClient().Get().AbsPath(root, list.GroupVersion, r.Name).SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io")
				require.NoError(t, json.Unmarshal(must(request.DoRaw(f.ctx)), &table))
				assert.Greater(t, len(table.ColumnDefinitions), 1, r.Name)
				listed++
			}
		}
	}
	assert.Greater(t, listed, 55)
}

func TestVersionsOfAKindAreOneObject(t *testing.T) {
	var seen []int32
	f := start(t, fake.WithAdmission(func(h, _ *autoscalingv2.HorizontalPodAutoscaler) error {
		seen = append(seen, *h.Spec.Metrics[0].Resource.Target.AverageUtilization)
		h.Spec.MaxReplicas = 7
		return nil
	}))
	must(f.apply(`{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: h},
  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 3, targetCPUUtilizationPercentage: 60}}`))
	stored := must(f.AutoscalingV2().HorizontalPodAutoscalers("default").Get(f.ctx, "h", get))
	assert.Equal(t, []int32{7, 60}, []int32{stored.Spec.MaxReplicas, seen[0]})
}

func TestAddressesAndPortsAreAllocatedAndGivenBack(t *testing.T) {
	f := start(t)
	services := f.CoreV1().Services("default")
	first := must(services.Create(f.ctx, &corev1.Service{ObjectMeta: named("a"),
		Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80}}}}, create))
	second := &corev1.Service{ObjectMeta: named("b"), Spec: first.Spec}
	assert.ErrorContains(t, failure(services.Create(f.ctx, second, create)), "already allocated")
	require.NoError(t, services.Delete(f.ctx, "a", remove))
	assert.Equal(t, first.Spec, must(services.Create(f.ctx, second, create)).Spec)
}

func TestTheClockAndTheSeedDecideTimesAndNames(t *testing.T) {
	then := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	run := func() []any {
		f := start(t, fake.WithClock(clocktesting.NewFakeClock(then)), fake.WithRandomSeed(1))
		generated := metav1.ObjectMeta{GenerateName: "a-"}
		namespace := must(f.CoreV1().Namespaces().Create(f.ctx, &corev1.Namespace{ObjectMeta: generated}, create))
		template := corev1.PodTemplateSpec{Spec: newPod("").Spec}
		template.Spec.RestartPolicy = corev1.RestartPolicyNever
		jobs := f.BatchV1().Jobs(namespace.Name)
		job := must(jobs.Create(f.ctx, &batchv1.Job{ObjectMeta: generated, Spec: batchv1.JobSpec{Template: template}}, create))
		assert.EqualValues(t, job.UID, job.Spec.Selector.MatchLabels[batchv1.ControllerUidLabel])
		job = must(jobs.Patch(f.ctx, job.Name, types.MergePatchType, []byte(`{"status":{"active":1}}`), metav1.PatchOptions{}, "status"))
		for _, stamp := range []*metav1.Time{&namespace.CreationTimestamp, &job.CreationTimestamp, job.ManagedFields[0].Time, job.ManagedFields[1].Time} {
			assert.True(t, stamp.Time.Equal(then), stamp)
		}
		return []any{namespace.Name, namespace.UID, job.Name, job.UID}
	}
	first, second := run(), run()
	assert.Equal(t, first, second)
}

func TestSeedsKeepTheirStatusAndReplaceWhatAClusterStartsWith(t *testing.T) {
	pod := newPod("p")
	pod.Status.Phase, pod.UID = corev1.PodRunning, "mine"
	system := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kube-system", Labels: map[string]string{"team": "a"}}}
	f := start(t, fake.WithObjects(pod, system))
	stored := must(f.CoreV1().Pods("default").Get(f.ctx, "p", get))
	assert.Equal(t, []any{corev1.PodRunning, pod.UID, corev1.RestartPolicyAlways}, []any{stored.Status.Phase, stored.UID, stored.Spec.RestartPolicy})
	assert.Equal(t, "a", must(f.CoreV1().Namespaces().Get(f.ctx, "kube-system", get)).Labels["team"])
	assert.ErrorContains(t, f.Seed(&appsv1.Deployment{ObjectMeta: named("d")}), "spec.selector: Required value")
}

func TestGarbageIsCollectedAndFaultsApplyInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, withWidgets, fake.WithGarbageCollection())
		factory := informers.NewSharedInformerFactory(f, 0)
		pods := factory.Core().V1().Pods().Lister()
		factory.Start(f.ctx.Done())
		t.Cleanup(factory.Shutdown)

		must(f.CoreV1().Namespaces().Create(f.ctx, &corev1.Namespace{ObjectMeta: named("shop")}, create))
		owner := must(f.AppsV1().Deployments("shop").Create(f.ctx, newDeployment(), create))
		owned := newPod("owned")
		owned.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind("Deployment"))}
		must(f.CoreV1().Pods("shop").Create(f.ctx, owned, create))
		must(f.CoreV1().Pods("shop").Create(f.ctx, newPod("other"), create))

		f.ConflictOnce(fake.Match{Resource: "deployments"})
		assert.True(t, apierrors.IsConflict(f.AppsV1().Deployments("shop").Delete(f.ctx, "web", remove)))
		require.NoError(t, f.AppsV1().Deployments("shop").Delete(f.ctx, "web", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}))
		synctest.Wait()
		assert.True(t, apierrors.IsNotFound(failure(pods.Pods("shop").Get("owned"))))
		assert.NoError(t, failure(pods.Pods("shop").Get("other")))

		require.NoError(t, f.CoreV1().Namespaces().Delete(f.ctx, "shop", remove))
		require.NoError(t, f.WaitIdle(f.ctx))
		assert.True(t, apierrors.IsNotFound(failure(f.CoreV1().Namespaces().Get(f.ctx, "shop", get))))
		assert.Empty(t, f.Requests(fake.Match{Verb: "get", Resource: "limitranges"}), "what admission reads is no request")
	})
}

func TestOpenAPIHasBuiltInKindsAndCRDs(t *testing.T) {
	f := start(t)
	root := openapi3.NewRoot(f.Discovery().OpenAPIV3())
	assert.Contains(t, must(root.GVSpec(corev1.SchemeGroupVersion)).Paths.Paths, "/api/v1/namespaces/{namespace}/pods/{name}")
	for _, version := range must(root.GroupVersions()) {
		assert.NoError(t, failure(root.GVSpec(version)), version)
	}
	widget := must(f.apply(string(must(os.ReadFile("testdata/widgets.yaml")))))
	assert.Equal(t, "widgets.example.com", widget.GetName())
	assert.Contains(t, must(root.GVSpec(widgets.GroupVersion())).Components.Schemas, "com.example.v1.Widget")

	var models []string
	for _, model := range must(f.Discovery().OpenAPISchema()).Definitions.AdditionalProperties {
		models = append(models, model.Name)
	}
	assert.Subset(t, models, []string{"com.example.v1.Widget", "io.k8s.api.apps.v1.Deployment"})
	assert.True(t, apierrors.IsNotFound(f.RESTClient().Get().AbsPath("/openapi/v3/apis/none/v1").Do(f.ctx).Error()))
}

func TestAKindInTheSchemeStillNeedsItsCRD(t *testing.T) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(widgets.GroupVersion().WithKind("Widget"), &corev1.ConfigMap{})
	f := start(t, fake.WithScheme(scheme))
	assert.True(t, apierrors.IsNotFound(f.RESTClient().Get().AbsPath("/apis/example.com/v1/widgets").Do(f.ctx).Error()))
}

func TestADumpOfAClusterReplacesWhatANewOneHas(t *testing.T) {
	f := start(t, fake.WithYAML(`{apiVersion: v1, kind: Service, metadata: {name: kubernetes, uid: dumped}, spec: {clusterIP: 10.0.0.1, ports: [{port: 443}]}}`))
	assert.EqualValues(t, "dumped", must(f.CoreV1().Services("default").Get(f.ctx, "kubernetes", get)).UID)
}

func TestWhatNeedsAKubeletSaysSo(t *testing.T) {
	f := start(t, fake.WithObjects(newPod("p")))
	assert.ErrorContains(t, f.CoreV1().Pods("default").GetLogs("p", &corev1.PodLogOptions{}).Do(f.ctx).Error(), "no kubelet")
}

func TestTheLightFakeRefusesAHandlerOfWebhooks(t *testing.T) {
	assert.ErrorContains(t, failure(fake.Start(kubetest.WithWebhookHandler(http.NotFoundHandler()))), "use kubetest.New")
}

func TestAHundredClustersShareNothing(t *testing.T) {
	var running sync.WaitGroup
	for i := range 100 {
		f := start(t, withWidgets, fake.WithObjects(newPod(fmt.Sprint("pod-", i))))
		running.Go(func() {
			must(f.AppsV1().Deployments("default").Create(f.ctx, newDeployment(), create))
			must(f.apply(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, clusterIP: 10.0.0.9, ports: [{port: 80, nodePort: 30000}]}}`))
			must(f.apply(fmt.Sprintf(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {size: %d}}`, i)))
			if i%20 == 0 {
				must(openapi3.NewRoot(f.Discovery().OpenAPIV3()).GVSpec(appsv1.SchemeGroupVersion))
			}
			pods := must(f.CoreV1().Pods("").List(f.ctx, all)).Items
			assert.Len(t, pods, 1)
			assert.Equal(t, fmt.Sprint("pod-", i), pods[0].Name)
		})
	}
	running.Wait()
}
