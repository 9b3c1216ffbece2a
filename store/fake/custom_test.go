package fake_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store/fake"
)

// store/integration compares the schema's checks with those of a real server.

var definitionResource = crdv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

func widgetDefinition() *unstructured.Unstructured {
	return parse(string(must(os.ReadFile("testdata/widgets.yaml"))))
}

func TestASchemaValidatesPrunesAndDefaults(t *testing.T) {
	f := start(t, withWidgets)
	created := must(f.widgets.Create(f.ctx, widget("w", "{serial: a, unheard: of}"), create))
	assert.Equal(t, map[string]any{"serial": "a", "color": "grey"}, created.Object["spec"])

	assert.ErrorContains(t, failure(f.widgets.Create(f.ctx, widget("x", "{size: -1}"), create)), "should be greater than or equal to 0")
	assert.ErrorContains(t, failure(f.widgets.Create(f.ctx, widget("x", "{size: 5, color: red}"), create)), "red widgets are small")
	assert.ErrorContains(t, failure(f.widgets.Patch(f.ctx, "w", types.MergePatchType, []byte(`{"spec":{"serial":"b"}}`), metav1.PatchOptions{})), "is immutable")
}

func TestApplyMergesAListByItsKeys(t *testing.T) {
	f := start(t, withWidgets)
	must(f.widgets.Apply(f.ctx, "w", widget("w", "{parts: [{name: a}]}"), metav1.ApplyOptions{FieldManager: "m1"}))
	merged := must(f.widgets.Apply(f.ctx, "w", widget("w", "{parts: [{name: b}]}"), metav1.ApplyOptions{FieldManager: "m2"}))
	assert.Equal(t, widget("w", "{color: grey, parts: [{name: a}, {name: b}]}").Object["spec"], merged.Object["spec"])
}

func TestTheLifeOfADefinition(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		definitions := f.dynamic.Resource(definitionResource)
		assert.Equal(t, 404, codeOf(failure(f.widgets.List(f.ctx, all))))
		must(definitions.Create(f.ctx, widgetDefinition(), create))
		must(f.widgets.Create(f.ctx, widget("w", "{}"), create))

		before := must(f.widgets.Watch(f.ctx, all))
		assert.Equal(t, []string{"ADDED w"}, delivered(before))
		revised := parse(strings.Replace(string(must(os.ReadFile("testdata/widgets.yaml"))), "minimum: 0", "default: 3", 1))
		must(definitions.Apply(f.ctx, revised.GetName(), revised, metav1.ApplyOptions{FieldManager: "test", Force: true}))
		assert.Equal(t, []string{"closed"}, delivered(before))
		assert.Equal(t, widget("w", "{color: grey, size: 3}").Object["spec"], must(f.widgets.Get(f.ctx, "w", get)).Object["spec"])

		must(f.widgets.Patch(f.ctx, "w", types.MergePatchType, []byte(holdIt), metav1.PatchOptions{}))
		require.NoError(t, definitions.Delete(f.ctx, "widgets.example.com", remove))
		assert.ErrorContains(t, failure(f.widgets.Create(f.ctx, widget("late", "{}"), create)), "terminating")
		must(f.widgets.Patch(f.ctx, "w", types.MergePatchType, []byte(letItGo), metav1.PatchOptions{}))
		assert.Empty(t, must(definitions.List(f.ctx, all)).Items)
		assert.Equal(t, 404, codeOf(failure(f.widgets.List(f.ctx, all))))

		must(definitions.Create(f.ctx, widgetDefinition(), create))
		must(f.widgets.Create(f.ctx, widget("again", "{}"), create))
		require.NoError(t, definitions.DeleteCollection(f.ctx, remove, all))
		must(definitions.Create(f.ctx, widgetDefinition(), create))
		assert.Empty(t, must(f.widgets.List(f.ctx, all)).Items)
	})
}

func TestAKindFromASchemeAlone(t *testing.T) {
	f := start(t, fake.WithScheme(gadgetScheme()), fake.WithClusterScoped(&Gadget{}), fake.WithObjects(&Gadget{ObjectMeta: named("g")}))
	gadgets := f.dynamic.Resource(gadgetResource)
	g := must(gadgets.Get(f.ctx, "g", get))

	g.Object["spec"], g.Object["status"] = map[string]any{"Size": int64(1)}, map[string]any{"Size": int64(1)}
	g = must(gadgets.UpdateStatus(f.ctx, g, update))
	assert.Equal(t, map[string]any{"Size": int64(0)}, g.Object["spec"])
	assert.Equal(t, map[string]any{"Size": int64(1)}, g.Object["status"])
	assert.Equal(t, 404, codeOf(failure(gadgets.Namespace("default").List(f.ctx, all))))
}
