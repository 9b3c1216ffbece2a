package fake_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/logbook/logbook/store/fake"
)

type warnings []string

func (w *warnings) HandleWarningHeader(_ int, _, text string) {
	*w = append(*w, text)
}

func TestValidationSeesTheFinalNameAndCanWarn(t *testing.T) {
	f := start(t, fake.WithValidation(func(w fake.Write[*corev1.ConfigMap]) ([]string, error) {
		if len(w.Object.Name) > 8 {
			return []string{"mind the suffix"}, errors.New("the name is too long")
		}
		return []string{"it has " + w.Object.Name[:2]}, nil
	}))
	config, warned := f.Config(), new(warnings)
	config.WarningHandler = warned
	configMaps := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default")
	must(configMaps.Create(f.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "a-"}}, create))
	assert.Equal(t, 403, codeOf(failure(configMaps.Create(f.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "long-"}}, create))))
	assert.Equal(t, warnings{"it has a-", "mind the suffix"}, *warned)
}

func TestValidationSeesDeletionsAndSubresources(t *testing.T) {
	var seen []string
	var refusal error
	f := start(t, withWidgets, fake.WithObjects(widget("w", "{size: 1}"), &corev1.Pod{ObjectMeta: named("p")}, &corev1.Namespace{ObjectMeta: named("n")}),
		fake.WithValidation(func(w fake.Write[*unstructured.Unstructured]) ([]string, error) {
			either := w.Object
			if either == nil {
				either = w.Old
			}
			seen = append(seen, fmt.Sprint(w.Verb, " ", either.GetKind(), "/", w.Subresource, " ", w.Old != nil, " ", w.DryRun))
			return nil, refusal
		}))
	seen, refusal = nil, errors.New("no")
	patch := func(subresource, merge string) error {
		return failure(f.widgets.Patch(f.ctx, "w", types.MergePatchType, []byte(merge), metav1.PatchOptions{}, subresource))
	}
	for _, err := range []error{
		patch("status", `{"status":{"size":1}}`),
		patch("scale", `{"spec":{"replicas":2}}`),
		f.pods.Bind(f.ctx, &corev1.Binding{ObjectMeta: named("p"), Target: corev1.ObjectReference{Name: "n"}}, create),
		f.widgets.Delete(f.ctx, "w", metav1.DeleteOptions{DryRun: []string{"All"}}),
		f.pods.DeleteCollection(f.ctx, remove, all),
		f.client.CoreV1().Namespaces().Delete(f.ctx, "n", remove),
	} {
		assert.Equal(t, 403, codeOf(err), err)
	}
	assert.Equal(t, []string{
		"update Widget/status true false", "update Scale/scale true false", "create Binding/binding false false",
		"delete Widget/ true true", "delete Pod/ true false", "delete Namespace/ true false",
	}, seen)
}

func TestAHookForAnotherVersionOfABuiltInKindIsNotSkipped(t *testing.T) {
	forV1 := fake.WithAdmission(func(_, _ *autoscalingv1.HorizontalPodAutoscaler) error { return nil })
	forV2 := fake.WithAdmission(func(_, _ *autoscalingv2.HorizontalPodAutoscaler) error { return nil })
	obj := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: named("h")}
	require.ErrorContains(t, start(t, forV1).Seed(obj), "add a hook for that version, or use kubetest")
	assert.NoError(t, start(t, forV1, forV2).Seed(obj))
}

func TestAHookForEventsSeesThoseOfTheOtherGroup(t *testing.T) {
	f := start(t, fake.WithAdmission(func(e, _ *eventsv1.Event) error {
		e.Note += ", seen"
		return nil
	}))
	event := &corev1.Event{ObjectMeta: named("e"), InvolvedObject: corev1.ObjectReference{Namespace: "default"}, Message: "m"}
	assert.Equal(t, "m, seen", must(f.client.CoreV1().Events("default").Create(f.ctx, event, create)).Message)
}
