package main

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
)

const controls = "\x00\a\b\t\r\x1b\x7f\u0085\u009b\u061c\u200e\u2028\u202e\u2066"

func assertPrintable(t assert.TestingT, text string) {
	assert.True(t, utf8.ValidString(text) && !strings.ContainsAny(text, controls), "%q", text)
}

func TestPrintable(t *testing.T) {
	assert.Equal(t, `é 日本 \x1b[2J\n\u009b\u202e\xff`+"\ufffd", printable("é 日本 \x1b[2J\n\u009b\u202e\xff\ufffd"))
}

func TestStoredTextNeverControlsTheTerminal(t *testing.T) {
	const name = "a" + controls
	dir := build(t, func(db *store.DB) {
		e := event(name, name, name, name, longAgo)
		e.Message, e.Annotations = "b\xff\nforged line", map[string]string{name: name + "\n" + name}
		must(must(store.NewCollection(db, store.Resource[*corev1.Event]{APIVersion: "v1", Name: "events"})).Create(t.Context(), e))
		must(store.NewCollection(db, store.Resource[*corev1.Pod]{APIVersion: "v1", Name: "pods", Kind: name}))
	})
	for _, args := range [][]string{{"events", dir, "-A"}, {"get", dir, "ev", "-A"}, {"history", dir, "ev", name, "-n", "prod"}, {"changes", dir}, {"stats", dir}} {
		for _, output := range [][]string{nil, {"-o", "json"}, {"-o", "yaml"}} {
			r := try(t, append(args, output...)...)
			assertPrintable(t, r.succeeded(t)+r.stderr)
			assert.NotContains(t, r.stdout, "\nforged")
		}
	}
	for _, line := range []string{"events -A -o wide", "events -A -o html", "events -A --summary -o wide", "events -A --summary -o yaml"} {
		assertPrintable(t, logbook(t, on(dir, line)...))
	}
	assertPrintable(t, logbook(t, "get", dir, "ev", "-A", "-o", "name"))
	assert.Contains(t, try(t, "export", dir).stderr, "not UTF-8")

	for _, args := range [][]string{{name}, {"stats", name + "\xff"}, {"stats", "--" + name}, {"import", dir, "-"}} {
		r := tryWith(t, `{"apiVersion":"v1","kind":"\u001b\u202e\nforged"}`, args...)
		assert.NotZero(t, r.code)
		assertPrintable(t, r.stderr)
		assert.NotContains(t, r.stderr, "\nforged")
	}
}

func TestJSONAndYAMLLoseNothing(t *testing.T) {
	awkward := append(strings.Split(controls+"\ufeff\ufffd\uffff😀 \n\"'#:-\\", ""), "---", "...", "<<", "yes", "null", "1e3", "0x1", "2020-01-01", `\ufffd`)
	text := rapid.Map(rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom(awkward), rapid.String()), 0, 4), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		want := map[string]any{"apiVersion": "v1", "kind": "A", "n": rapid.Int64().Draw(t, "n"), "z": map[string]any{text.Draw(t, "key"): text.Draw(t, "value")}}
		for _, f := range []format{asJSON, asJSONLines, asYAML} {
			var stdout, stderr strings.Builder
			c := newConsole(nil, &stdout, &stderr)
			require.NoError(t, printList(c, f, withoutErrors([]map[string]any{want, want})))
			c.say("---")
			require.NoError(t, c.printDocument(f, want))
			require.NoError(t, c.out.Flush())
			assertPrintable(t, stdout.String())
			assert.Empty(t, stderr.String())

			var got []map[string]any
			for entry, err := range dynamic.Read(string(f), []byte(stdout.String())) {
				require.NoError(t, err, stdout.String())
				got = append(got, entry.Object.Object)
			}
			assert.Equal(t, []map[string]any{want, want, want}, got, stdout.String())
		}
	})
}

func TestAKeyIsNotPrintedAsAMerge(t *testing.T) {
	dir := imported(t, `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"a"},"spec":{"<<":{"size":1}}}`)
	for _, line := range []string{"export -o yaml", "get widget a -o yaml", "changes -o yaml"} {
		assert.Contains(t, tryWith(t, logbook(t, on(dir, line)...), "import", dir, "-").succeeded(t), "1 already stored", line)
	}
}
