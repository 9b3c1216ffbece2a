package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestImportOfAFolder(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, fstest.MapFS{
		"a.json": {Data: []byte(configMap("a", "1"))}, "more/b.yaml": {Data: []byte(configMap("b", "1"))}, "notes.txt": {Data: []byte("{")},
	}))
	assert.Contains(t, logbook(t, "import", t.TempDir(), folder), "Created 1 object.")
	assert.Contains(t, logbook(t, "import", t.TempDir(), "-R", folder), "Created 2 objects.")
	try(t, "import", t.TempDir(), t.TempDir()).failed(t, exitFailed, "has no file named")
}

func TestImportOfObjectsThatStateNoKind(t *testing.T) {
	const kindless = `{"metadata":{"name":"a"}}`
	dir := t.TempDir()
	tryWith(t, kindless, "import", dir, "-").failed(t, exitFailed, "stdin:1: the object needs an apiVersion and a kind; if the file states none, pass --kind")
	tryWith(t, kindless, "import", dir, "-", "--kind", "Widget").failed(t, exitUsage, "Widget.v1.example.com")
	tryWith(t, kindless, "import", dir, "-", "--kind", "Pod").succeeded(t)
	assert.Equal(t, "pod/a\n", logbook(t, "get", dir, "pods", "-o", "name"))
}

// The files hold the same generated objects.
func TestImportOfOtherEncodingsAndSpellings(t *testing.T) {
	exported := func(file string) string {
		dir := t.TempDir()
		logbook(t, "import", dir, file)
		return regexp.MustCompile(`"resourceVersion":"\d+",?`).ReplaceAllString(logbook(t, "export", dir, "-o", "jsonl"), "")
	}
	want := exported("testdata/spellings/plain.json")
	assert.Contains(t, want, `"message":"Zurück: 日本語 😀\nsecond line"`)
	files := must(filepath.Glob("testdata/spellings/*.*"))
	require.Greater(t, len(files), 5)
	for _, file := range files {
		assert.Equal(t, want, exported(file), file)
	}
}
