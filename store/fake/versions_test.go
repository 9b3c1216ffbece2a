package fake_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// A Ruler is in centimeters in v1, and in millimeters in v2, which is stored.
type (
	rulerV1 struct {
		metav1.TypeMeta   `json:",inline"`
		metav1.ObjectMeta `json:"metadata"`
		Centimeters       int `json:"centimeters,omitempty"`
	}
	rulerV2 struct {
		metav1.TypeMeta   `json:",inline"`
		metav1.ObjectMeta `json:"metadata"`
		Millimeters       int `json:"millimeters,omitempty"`
	}
)

func (r *rulerV1) DeepCopyObject() runtime.Object {
	return &rulerV1{r.TypeMeta, *r.DeepCopy(), r.Centimeters}
}
func (r *rulerV2) DeepCopyObject() runtime.Object {
	return &rulerV2{r.TypeMeta, *r.DeepCopy(), r.Millimeters}
}

func rulers(version string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "example.com", Version: version, Resource: "rulers"}
}

func withRulerScheme(converts bool) fake.Option {
	s := runtime.NewScheme()
	s.AddKnownTypeWithName(rulers("v1").GroupVersion().WithKind("Ruler"), &rulerV1{})
	s.AddKnownTypeWithName(rulers("v2").GroupVersion().WithKind("Ruler"), &rulerV2{})
	if converts {
		must(0, s.AddConversionFunc(&rulerV1{}, &rulerV2{}, func(from, to any, _ conversion.Scope) error {
			*to.(*rulerV2) = rulerV2{ObjectMeta: from.(*rulerV1).ObjectMeta, Millimeters: from.(*rulerV1).Centimeters * 10}
			return nil
		}))
		must(0, s.AddConversionFunc(&rulerV2{}, &rulerV1{}, func(from, to any, _ conversion.Scope) error {
			*to.(*rulerV1) = rulerV1{ObjectMeta: from.(*rulerV2).ObjectMeta, Centimeters: from.(*rulerV2).Millimeters / 10}
			return nil
		}))
	}
	return fake.WithScheme(s)
}

func withRulerCRD(conversion string) fake.Option {
	return fake.WithYAML(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: rulers.example.com},
spec: {group: example.com, scope: Namespaced, names: {kind: Ruler, plural: rulers}, conversion: ` + conversion + `, versions: [
  {name: v1, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {centimeters: {type: integer}}}}},
  {name: v1alpha1, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}},
  {name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {millimeters: {type: integer}}}}}]}}`)
}

const byWebhook = "{strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: b}}}}"

func (f *fixture) rulers(version string) dynamic.ResourceInterface {
	return f.dynamic.Resource(rulers(version)).Namespace("default")
}

func ruler(name, version, content string) *unstructured.Unstructured {
	return parse(fmt.Sprintf("{apiVersion: example.com/%s, kind: Ruler, metadata: {name: %s}, %s}", version, name, content))
}

func TestVersionsAreConvertedByTheSchemeForClientsAndForHooks(t *testing.T) {
	for name, crd := range map[string]fake.Option{"no CRD": {}, "no strategy": withRulerCRD("null"), "a webhook": withRulerCRD(byWebhook)} {
		t.Run(name, func(t *testing.T) {
			f := start(t, crd, withRulerScheme(true), fake.WithAdmission(func(r, _ *rulerV1) error {
				r.Centimeters = min(r.Centimeters, 30)
				return nil
			}))
			must(f.rulers("v1").Create(f.ctx, ruler("a", "v1", "centimeters: 2"), create))
			assert.EqualValues(t, 20, must(f.rulers("v2").Get(f.ctx, "a", get)).Object["millimeters"])
			must(f.rulers("v2").Create(f.ctx, ruler("b", "v2", "millimeters: 999"), create))
			assert.EqualValues(t, 30, must(f.rulers("v1").List(f.ctx, all)).Items[1].Object["centimeters"])
		})
	}
}

func TestWithNoFunctionsAWriteThatWouldLoseDataIsRefused(t *testing.T) {
	for name, option := range map[string]fake.Option{"by Go types": withRulerScheme(false), "by schemas": withRulerCRD(byWebhook)} {
		t.Run(name, func(t *testing.T) {
			f := start(t, option)
			assert.ErrorContains(t, failure(f.rulers("v1").Create(f.ctx, ruler("a", "v1", "centimeters: 2"), create)), "v2 cannot hold this object of v1")
			must(f.rulers("v1").Create(f.ctx, ruler("b", "v1", ""), create))
			assert.Equal(t, []string{"b"}, namesIn(must(f.rulers("v2").List(f.ctx, all))))
		})
	}
}

var definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

func TestTheWatchesOfADeletedCRDEndAfterItsObjects(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		w := must(f.widgets.Watch(f.ctx, all))
		defer w.Stop()
		require.NoError(t, f.dynamic.Resource(definitions).Delete(f.ctx, "widgets.example.com", remove))
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"ADDED w", "DELETED w", "closed"}, delivered(w))
	}, withWidgets, fake.WithObjects(widget("w", "{}")))
}

func TestAWatchThatRacesWithAChangeOfItsCRDNeverKeepsTheOldSchema(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		const setDefault = `{"op":"add","path":"/spec/versions/%d/schema/openAPIV3Schema/properties/spec/properties/serial/default","value":%q}`
		for round := range tier.Pick(5, 40, 1000) {
			serial := fmt.Sprint("serial-", round)
			var changing sync.WaitGroup
			changing.Go(func() {
				patch := jsonPatch(fmt.Sprintf(setDefault, 0, serial), fmt.Sprintf(setDefault, 1, serial))
				must(f.dynamic.Resource(definitions).Patch(f.ctx, "widgets.example.com", types.JSONPatchType, patch, metav1.PatchOptions{}))
			})
			var watches []watch.Interface
			for range 20 {
				watches = append(watches, must(f.widgets.Watch(f.ctx, all)))
			}
			changing.Wait()
			for _, w := range watches {
				first, open := <-w.ResultChan()
				if open && !slices.Contains(delivered(w), "closed") {
					require.Equal(t, serial, first.Object.(*unstructured.Unstructured).Object["spec"].(map[string]any)["serial"])
				}
				w.Stop()
			}
		}
	}, withWidgets, fake.WithObjects(widget("w", "{}")))
}
