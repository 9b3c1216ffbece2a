package kubetest_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/kubetest"
)

func webhook(answer func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		var review admissionv1.AdmissionReview
		must(0, json.NewDecoder(req.Body).Decode(&review))
		review.Response = new(answer(review.Request))
		review.Response.UID = review.Request.UID
		w.Header().Set("Content-Type", "application/json")
		must(0, json.NewEncoder(w).Encode(review))
	}
}

var (
	labeler = webhook(func(r *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		patch := fmt.Appendf(nil, `[{"op":"add","path":"/metadata/labels","value":{"by":%q,"version":%q}}]`, r.UserInfo.Username, r.Kind.Version)
		return admissionv1.AdmissionResponse{Allowed: true, Patch: patch, PatchType: new(admissionv1.PatchTypeJSONPatch)}
	})
	refuser = webhook(func(r *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		return admissionv1.AdmissionResponse{Result: &metav1.Status{Message: "no " + string(r.Operation)}}
	})
)

func configuration(kind, clientConfig, rule string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration, metadata: {name: c},
  webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: %s, rules: [%s]}]}`, kind, clientConfig, rule)
}

func service(path string) string {
	return "{service: {namespace: system, name: webhooks, path: " + path + "}}"
}

const (
	onWidgets = "{apiGroups: [example.com], apiVersions: [v1], resources: [widgets], operations: [CREATE]}"
	newWidget = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {size: 9}}"
)

func TestAHandlerStandsForWebhooksFromTheNextRequestOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mux := http.NewServeMux()
		mux.Handle("/label", labeler)
		mux.Handle("/refuse", refuser)
		mux.HandleFunc("/panic", func(http.ResponseWriter, *http.Request) { panic("no luck") })
		f := start(t, withWidgets, kubetest.WithWebhookHandler(mux))

		must(f.apply(configuration("Mutating", service("/label"),
			onWidgets+", {apiGroups: [autoscaling], apiVersions: [v2], resources: [horizontalpodautoscalers], operations: [CREATE]}")))
		assert.Equal(t, "admin", must(f.apply(newWidget)).GetLabels()["by"])
		assert.Equal(t, "v2", must(f.apply(`{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: h},
  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 3}}`)).GetLabels()["version"], "an equivalent version")

		const onDeletion = "{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [DELETE]}"
		pods := f.CoreV1().Pods("default")
		must(pods.Create(f.ctx, newPod("p"), create))
		for path, want := range map[string]string{"/refuse": "denied the request: no DELETE", "/panic": "no luck", "/other": "has nothing at /other"} {
			must(f.apply(configuration("Validating", service(path), onDeletion)))
			assert.ErrorContains(t, pods.Delete(f.ctx, "p", remove), want)
		}
		require.NoError(t, f.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(f.ctx, "c", remove))
		assert.NoError(t, pods.Delete(f.ctx, "p", remove))
	})
}

func TestAWebhookThatHangsTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, withWidgets, kubetest.WithWebhookHandler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })))
		must(f.apply(configuration("Validating", service("/"), onWidgets)))
		assert.ErrorContains(t, failure(f.apply(newWidget)), "deadline exceeded")
	})
}

func TestEachWebhookOfARequestCanWarn(t *testing.T) {
	const webhooks = 20
	f := start(t, kubetest.WithWebhookHandler(webhook(func(r *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		return admissionv1.AdmissionResponse{Allowed: true, Warnings: []string{string(r.UID)}} // each call has its own
	})))
	for i := range webhooks {
		text := configuration("Validating", service("/"), "{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}")
		must(f.apply(strings.Replace(text, "name: c}", fmt.Sprintf("name: c%d}", i), 1)))
	}
	assert.Len(t, f.CoreV1().RESTClient().Post().Namespace("default").Resource("pods").Body(newPod("p")).Do(f.ctx).Warnings(), webhooks)
}

func TestAHookForEventsSeesThoseOfTheOtherGroup(t *testing.T) {
	f := start(t, fake.WithAdmission(func(e, _ *eventsv1.Event) error {
		e.Note += ", seen"
		return nil
	}))
	event := &corev1.Event{ObjectMeta: named("e"), InvolvedObject: corev1.ObjectReference{Namespace: "default"}, Message: "m"}
	assert.Equal(t, "m, seen", must(f.CoreV1().Events("default").Create(f.ctx, event, create)).Message)
}

func TestAPolicyCanHaveParametersInAVersionThatIsNotStored(t *testing.T) {
	const header = "apiVersion: admissionregistration.k8s.io/v1, metadata: {name: p}"
	f := start(t, withWidgets, fake.WithYAML(strings.Join([]string{
		`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 3}}`,
		`{kind: ValidatingAdmissionPolicy, ` + header + `, spec: {paramKind: {apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler},
  matchConstraints: {resourceRules: [` + onWidgets + `]}, validations: [{expression: "object.spec.size <= params.spec.maxReplicas", message: too large}]}}`,
		`{kind: ValidatingAdmissionPolicyBinding, ` + header + `, spec: {policyName: p, validationActions: [Deny], paramRef: {name: h, parameterNotFoundAction: Allow}}}`,
	}, "\n---\n")))
	assert.ErrorContains(t, failure(f.apply(newWidget)), "too large")
}

func TestAWebhookWithAURLIsDialedAndOneWithNoHandlerFails(t *testing.T) {
	server := httptest.NewTLSServer(refuser)
	defer server.Close()
	authority := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	f := start(t, withWidgets)
	for clientConfig, want := range map[string]string{
		fmt.Sprintf("{url: %q, caBundle: %s}", server.URL, authority): "no CREATE",
		service("/"): "kubetest.WithWebhookHandler",
	} {
		must(f.apply(configuration("Validating", clientConfig, onWidgets)))
		assert.ErrorContains(t, failure(f.apply(newWidget)), want)
		require.NoError(t, f.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(f.ctx, "c", remove))
	}
}

func TestPoliciesApplyFromTheNextRequestOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const header = "apiVersion: admissionregistration.k8s.io/v1, metadata: {name: p}"
		f := start(t, withWidgets, fake.WithYAML(strings.Join([]string{
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: limits}, data: {size: "5"}}`,
			`{kind: ValidatingAdmissionPolicy, ` + header + `, spec: {paramKind: {apiVersion: v1, kind: ConfigMap}, matchConstraints: {resourceRules: [` + onWidgets + `]},
  validations: [{expression: "object.spec.size <= int(params.data.size)", message: too large}]}}`,
			`{kind: MutatingAdmissionPolicy, ` + header + `, spec: {reinvocationPolicy: Never, matchConstraints: {resourceRules: [` + onWidgets + `]},
  mutations: [{patchType: JSONPatch, jsonPatch: {expression: '[JSONPatch{op: "add", path: "/metadata/labels", value: {"checked": "yes"}}]'}}]}}`,
		}, "\n---\n")))
		must(f.apply(`{kind: ValidatingAdmissionPolicyBinding, ` + header + `,
  spec: {policyName: p, validationActions: [Deny], paramRef: {name: limits, parameterNotFoundAction: Deny}}}`))
		assert.ErrorContains(t, failure(f.apply(newWidget)), "too large")

		must(f.CoreV1().ConfigMaps("default").Update(f.ctx, &corev1.ConfigMap{ObjectMeta: named("limits"), Data: map[string]string{"size": "10"}}, update))
		must(f.apply(`{kind: MutatingAdmissionPolicyBinding, ` + header + `, spec: {policyName: p}}`))
		assert.Equal(t, "yes", must(f.apply(newWidget)).GetLabels()["checked"])
	})
}

func TestThePluginsSeeEachWriteThatHasReturned(t *testing.T) {
	f := start(t, fake.WithYAML(`
{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, default: {cpu: 100m}}]}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: "1"}}, status: {hard: {pods: "1"}, used: {pods: "0"}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b}, spec: {minAvailable: 1, selector: {}}, status: {observedGeneration: 1, desiredHealthy: 1}}`))
	pods := f.CoreV1().Pods("default")
	first := must(pods.Create(f.ctx, newPod("a"), create))
	assert.Equal(t, "100m", first.Spec.Containers[0].Resources.Limits.Cpu().String())
	assert.ErrorContains(t, failure(pods.Create(f.ctx, newPod("b"), create)), "exceeded quota")

	first.Status.Phase, first.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	must(pods.UpdateStatus(f.ctx, first, update))
	assert.True(t, apierrors.IsTooManyRequests(pods.EvictV1(f.ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}})))

	must(f.apply("{apiVersion: v1, kind: Namespace, metadata: {name: strict, labels: {pod-security.kubernetes.io/enforce: restricted}}}"))
	assert.ErrorContains(t, failure(f.CoreV1().Pods("strict").Create(f.ctx, newPod("c"), create)), "violates PodSecurity")
}
