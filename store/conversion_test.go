package store_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store"
)

// widgetV2 is the next version of a Widget, whose size is in other units.
type widgetV2 struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Millimeters int `json:"millimeters"`
}

func (w *widgetV2) DeepCopyObject() runtime.Object {
	return &widgetV2{w.TypeMeta, *w.DeepCopy(), w.Millimeters}
}

func upgradeWidget(old *Widget) (*widgetV2, error) {
	if old.Size < 0 {
		return nil, errors.New("the size is negative")
	}
	return &widgetV2{ObjectMeta: old.ObjectMeta, Millimeters: 10 * old.Size}, nil
}

func widgetV2Resource(conversions ...store.Conversion[*widgetV2]) store.Resource[*widgetV2] {
	return store.Resource[*widgetV2]{APIVersion: "example.com/v2", Name: "widgets", Kind: "Widget", ClusterScoped: true, Conversions: conversions}
}

var fromV1 = store.ConvertFrom("example.com/v1", upgradeWidget)

func (f *fixture) createWidgets(sizes map[string]int) {
	widgets := newCollection(f.t, f.db, widgetResource)
	for name, size := range sizes {
		must(widgets.Create(f.t.Context(), newWidget(name, size)))
	}
}

func TestAnotherVersionDoesNotOpenWithoutAConversion(t *testing.T) {
	f := onDisk(t)
	f.createWidgets(map[string]int{"a": 1})
	f.reopen()
	_, err := store.NewCollection(f.db, widgetV2Resource())
	require.ErrorContains(t, err, `"/registry/example.com/widgets/a" cannot be read as example.com/v2`)
	assert.ErrorContains(t, err, "set Resource.Conversions")

	must(newCollection(t, f.db, widgetResource).Delete(t.Context(), "", "a", nil))
	newCollection(t, f.db, widgetV2Resource()) // as nothing is left to misread
}

func TestOldObjectsAreConvertedOnReadAndThenRewritten(t *testing.T) {
	f, ctx := onDisk(t), t.Context()
	f.createWidgets(map[string]int{"a": 1, "b": 2, "c": 3, "d": 4})
	f.reopen()
	widgets := newCollection(t, f.db, widgetV2Resource(fromV1))
	a := must(widgets.Get(ctx, "", "a"))
	assert.Equal(t, []any{"example.com/v2", 10}, []any{a.APIVersion, a.Millimeters})
	a.Millimeters++
	must(widgets.Update(ctx, a))
	must(widgets.Delete(ctx, "", "b", nil))

	f.reopen()
	_, err := store.NewCollection(f.db, widgetResource)
	require.ErrorContains(t, err, `widgets/a" cannot be read as example.com/v1`, "the old program")
	_, err = store.NewCollection(f.db, widgetV2Resource())
	require.ErrorContains(t, err, `widgets/c" cannot be read as example.com/v2`, "the next program")

	widgets = newCollection(t, f.db, newCollection(t, f.db, widgetV2Resource(fromV1)).Resource())
	assert.Equal(t, 2, must(widgets.Rewrite(ctx)))
	assert.Zero(t, must(widgets.Rewrite(ctx)))

	f.reopen()
	var sizes []int
	for _, w := range must(newCollection(t, f.db, widgetV2Resource()).List(ctx, "", options{})).Items {
		sizes = append(sizes, w.Millimeters)
	}
	assert.Equal(t, []int{11, 30, 40}, sizes)
}

func TestARewriteGoesPastWhatCannotBeConverted(t *testing.T) {
	f := inMemory(t)
	f.createWidgets(map[string]int{"a": -1, "b": 2})
	rewritten, err := newCollection(t, f.db, widgetV2Resource(fromV1)).Rewrite(t.Context())
	assert.Equal(t, 1, rewritten)
	require.ErrorContains(t, err, "the size is negative")
	assert.ErrorContains(t, err, "widgets/a")
	_, err = store.NewCollection(f.db, widgetV2Resource())
	assert.Error(t, err, "a is still of the old version")

	widgets := newCollection(t, f.db, widgetV2Resource(fromV1))
	assert.Equal(t, 1, must(widgets.DeleteCollection(t.Context(), "", options{FieldSelector: "metadata.name=a"})))
	assert.Len(t, must(widgets.List(t.Context(), "", options{})).Items, 1)
}

func TestMistakesInConversionsAreNamed(t *testing.T) {
	f := inMemory(t)
	f.createWidgets(map[string]int{"a": 1})
	for want, conversions := range map[string][]store.Conversion[*widgetV2]{
		"made by ConvertFrom":             {{}},
		"with a function":                 {store.ConvertFrom[*Widget, *widgetV2]("example.com/v1", nil)},
		"be named once":                   {fromV1, fromV1},
		"other than the collection's own": {store.ConvertFrom("example.com/v2", upgradeWidget)},
	} {
		_, err := store.NewCollection(f.db, widgetV2Resource(conversions...))
		assert.ErrorContains(t, err, want)
	}
	for want, convert := range map[string]func(*Widget) (*widgetV2, error){
		"the ObjectMeta of the old one": func(*Widget) (*widgetV2, error) { return &widgetV2{}, nil },
		"no luck":                       func(*Widget) (*widgetV2, error) { panic("no luck") },
	} {
		widgets := newCollection(t, f.db, widgetV2Resource(store.ConvertFrom("example.com/v1", convert)))
		_, err := widgets.Get(t.Context(), "", "a")
		assert.ErrorContains(t, err, want)
		_, err = widgets.Rewrite(t.Context())
		assert.ErrorContains(t, err, want)
	}
}
