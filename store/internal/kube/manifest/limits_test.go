package manifest_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/kube/manifest"
)

// allocated returns how many bytes work allocates in all, which bounds how many it holds at once.
func allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func aliases(count, size int) string {
	return yamlPod("a") + "text: &t " + strings.Repeat("x", size) + "\ncopies: [" + strings.Repeat("*t,", count) + "]\n"
}

func nested(levels int, inside string) string {
	return strings.Repeat("[", levels) + inside + strings.Repeat("]", levels)
}

func aliasesOfAliases(levels int) string {
	text := yamlPod("a") + "a0: &a0 [x]\n"
	for i := range levels {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	return text
}

func TestWhatIsPastALimitIsRefusedCheaply(t *testing.T) {
	for name, test := range map[string]struct{ text, want string }{
		"aliases of a long text": {aliases(1000, 100_000), "f:1: in the document that begins here: aliases add more than the limit"},
		"aliases of aliases":     {aliasesOfAliases(30), "aliases add more than the limit"},
		"aliases in an item":     {"items:\n- " + strings.ReplaceAll(aliases(1000, 100_000), "\n", "\n  "), "aliases add more than the limit"},
		"nested arrays":          {nested(9000, jsonPod("a")), "lists are nested more than 16 levels deep"},
		"nested YAML sequences":  {strings.Repeat("- ", 9000) + "a", "lists are nested more than 16 levels deep"},
		"a deep JSON object":     {`{"apiVersion":"v1","kind":"A","a":` + nested(9000, "") + "}", "f:1: the object is nested more than 1000 levels deep"},
		"a deep YAML object":     {yamlPod("a") + "a: " + nested(1000, ""), "f:1: the object is nested more than 1000 levels deep"},
		"deeper than any parser": {nested(1_000_000, ""), "exceeded max depth"},
	} {
		var err error
		assert.Less(t, allocated(func() { _, err = read(test.text) }), uint64(32<<20), name)
		assert.ErrorContains(t, err, test.want, name)
	}
}

func TestTheLimitOnAliasesIsForTheWholeFile(t *testing.T) {
	found, err := read(strings.Repeat(aliases(100, 25_000)+"---\n", 3))
	assert.Len(t, found, 1)
	assert.ErrorContains(t, err, "f:8: in the document that begins here: aliases add more than the limit")
}

func TestWhatIsAtALimitIsRead(t *testing.T) {
	for _, text := range []string{nested(16, jsonPod("a")), yamlPod("a") + "a: " + nested(999, "")} {
		assert.Len(t, entries(t, text, manifest.Options{}), 1)
	}
}

func TestAListIsDecodedOneItemAtATime(t *testing.T) {
	const count = 20_000
	for _, text := range []string{
		`{"items":[` + strings.Repeat(jsonPod("a")+",", count) + jsonPod("a") + `],"kind":"List"}`,
		"[" + strings.Repeat(jsonPod("a")+",", count) + jsonPod("a") + "]",
		"apiVersion: v1\nitems:\n" + strings.Repeat("- "+jsonPod("a")+"\n", count) + "kind: List\n",
		strings.Repeat("- "+jsonPod("a")+"\n", count),
	} {
		data := []byte(text)
		untilFirst := allocated(func() {
			for _, err := range manifest.Read("f", data, manifest.Options{}) {
				require.NoError(t, err)
				break
			}
		})
		assert.Less(t, untilFirst, uint64(5*len(text)), text[:30])
	}
}
