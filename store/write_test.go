package store_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store"
)

func TestAPatchThatCannotBeStoredSaysWhy(t *testing.T) {
	f := inMemory(t)
	f.create("a")
	f.modify("a", func(e *corev1.Event) { e.Labels = map[string]string{"app": strings.Repeat("x", 1000)} })
	const merge, operations = types.MergePatchType, types.JSONPatchType
	doubling := `{"op":"copy","from":"/metadata","path":"/metadata/a"},{"op":"copy","from":"/metadata","path":"/metadata/b"},`
	for _, c := range []struct {
		patchType types.PatchType
		patch     string
		code      int
		message   string
	}{
		{types.StrategicMergePatchType, `{}`, 415, "must be"},
		{merge, `[]`, 400, "must be a JSON object"},
		{merge, `null`, 400, "must be a JSON object"},
		{operations, `{}`, 400, "must be an array"},
		{merge, `{"message":"` + strings.Repeat("x", 3<<20) + `"}`, 413, "the limit is"},
		{operations, "[" + strings.Repeat("{},", 10_000) + "{}]", 413, "10001 operations"},
		{merge, `{"raeson":"x"}`, 422, `unknown field "raeson"`},
		{merge, `{"count":"x"}`, 422, "cannot unmarshal"},
		{operations, `[{"op":"test","path":"/metadata/name","value":"b"}]`, 422, "test failed"},
		{operations, `[{"op":"remove","path":"/nothing"}]`, 422, "does not apply"},
		{operations, `[null]`, 422, "does not apply"},
		{operations, "[" + strings.Repeat(doubling, 40) + `{"op":"remove","path":"/metadata/a"}]`, 422, "copy operations add more"},
		{merge, `{"metadata":{"name":"b"}}`, 400, "cannot move"},
		{merge, `{"metadata":{"resourceVersion":"2"}}`, 409, "has been modified"},
	} {
		_, err := f.events.Patch(t.Context(), "ns", "a", c.patchType, []byte(c.patch))
		assert.Equal(t, c.code, codeOf(t, err), "%.80s", c.patch)
		assert.ErrorContains(t, err, c.message)
	}
	patched := must(f.events.Patch(t.Context(), "ns", "a", merge, []byte(`{"metadata":{"resourceVersion":"3","labels":null},"count":2}`)))
	assert.Equal(t, []any{"4", int32(2), 0}, []any{patched.ResourceVersion, patched.Count, len(patched.Labels)})
}

func TestDeleteCollectionEmptiesAFullDatabaseOfMoreThanATransactionTakes(t *testing.T) {
	f, created := inMemory(t, store.WithSizeLimit(2<<20)), 0
	for _, name := range numbered(20_000) {
		if _, err := f.events.Create(t.Context(), newEvent("ns", name)); err != nil {
			require.ErrorIs(t, err, store.ErrFull)
			break
		}
		created++
	}
	require.True(t, 4096 < created && created < 20_000, created)
	_, err := f.events.DeleteCollection(t.Context(), "", options{})
	assert.Equal(t, 400, codeOf(t, err), "a namespace that was left empty by mistake")
	assert.Equal(t, created, must(f.events.DeleteCollection(t.Context(), "ns", options{})))
	assert.Empty(t, f.list(options{}).Items)
}

func TestDeleteCollectionSparesWhatHasJustCeasedToMatch(t *testing.T) {
	f := inMemory(t)
	f.create("a", "b")
	resource, rescue := eventResource(), true
	resource.Fields["type"] = func(e *corev1.Event) string {
		if e.Name == "b" && rescue { // by now it has chosen a
			rescue = false
			f.modify("a", func(e *corev1.Event) { e.Type = "kept" })
		}
		return e.Type
	}
	assert.Equal(t, 1, must(newCollection(t, f.db, resource).DeleteCollection(t.Context(), "ns", options{FieldSelector: "type="})))
	assert.Equal(t, []string{"a@4"}, brief(f.list(options{}).Items...))
}

func TestEachObjectCanHaveItsOwnTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		resource := eventResource()
		resource.TTLFunc = func(e *corev1.Event) time.Duration { return time.Duration(e.Count) * time.Minute }
		f := (&fixture{t: t, resource: resource}).open()
		f.create("default", "longer", "past", "shorter")
		for _, name := range []string{"longer", "past", "shorter"} {
			f.modify(name, func(e *corev1.Event) { e.Count = map[string]int32{"longer": 90, "past": -1, "shorter": 5}[name] })
		}
		time.Sleep(30 * time.Second)
		began := time.Now()
		for _, left := range []struct {
			minutes time.Duration
			names   string
		}{{0, "default longer shorter"}, {4, "default longer shorter"}, {5, "default longer"}, {89, "default longer"}, {90, "default"}} {
			time.Sleep(time.Until(began.Add(left.minutes * time.Minute)))
			var names []string
			for _, e := range f.list(options{}).Items {
				names = append(names, e.Name)
			}
			assert.Equal(t, left.names, strings.Join(names, " "), "after %d minutes", left.minutes)
		}
	})
}

func TestUniqueValuesCanBeSwappedButNotRepeated(t *testing.T) {
	resource := eventResource()
	resource.MultiValuedFields = map[string]func(*corev1.Event) []string{"words": func(e *corev1.Event) []string { return strings.Fields(e.Message) }}
	resource.UniqueFields = []string{"words"}
	f, ctx := (&fixture{t: t, resource: resource}).open(), t.Context()
	saying := func(namespace, name, message string) *corev1.Event {
		e := newEvent(namespace, name)
		e.Message = message
		return e
	}
	f.create("silent", "also-silent")
	must(f.events.Create(ctx, saying("ns", "a", "one one two")))
	must(f.events.Create(ctx, saying("ns", "b", "three")))
	must(f.events.Create(ctx, saying("elsewhere", "a", "one")))

	_, err := f.events.Update(ctx, saying("ns", "b", "three two"))
	assert.Equal(t, 422, codeOf(t, err))
	assert.ErrorContains(t, err, `words: Duplicate value: "two": "a" has it`)

	require.NoError(t, f.db.Transact(ctx, func(tx *store.Tx) error {
		events := f.events.In(tx)
		must(events.Update(saying("ns", "a", "")))
		must(events.Update(saying("ns", "b", "one")))
		must(events.Update(saying("ns", "a", "three")))
		_, err := events.Create(saying("ns", "c", "one"))
		assert.ErrorContains(t, err, `"b" has it`)
		return nil
	}))
	assert.Equal(t, "b", f.list(options{FieldSelector: "words=one"}).Items[0].Name)
}
