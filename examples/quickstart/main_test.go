package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func Example() {
	if err := run(context.Background(), nil, os.Stdout); err != nil {
		fmt.Println(err)
	}
	// Output:
	// Stored 8 Events on disk. The database is at version 9.
	//
	// Watch from 9, while an Event is created and then repeats:
	//   ADDED     default/logbook.quickstart  count 1  version 10
	//   MODIFIED  default/logbook.quickstart  count 2  version 11
	//
	// List with version 9. The match chooses a snapshot, and filters nothing:
	//   NotOlderThan  9 Events, at version 11
	//   Exact         8 Events, at version 9
	//
	// Changes since 9:
	//   ADDED     default/logbook.quickstart  count 1  version 10
	//   MODIFIED  default/logbook.quickstart  count 2  version 11
	//     was     default/logbook.quickstart  count 1  version 10
	//
	// Delete it unwatched, close and reopen. The watch resumes from 11:
	//   DELETED   default/logbook.quickstart  count 2  version 12
	//
	// Compact to 12. A watch from 9 is now too old:
	//   ERROR 410  too old resource version: 9 (12): older history has been compacted; list again for a current version
	//
	// Record one Event 10000 times. The first two are written at once, and the rest together:
	//   ADDED     Unhealthy  count 1  version 13
	//   MODIFIED  Unhealthy  count 2  version 14
	//   MODIFIED  Unhealthy  count 10000  version 15
}

func runOn(t *testing.T, content string, out io.Writer) error {
	t.Helper()
	path := filepath.Join(t.TempDir(), "events.json")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return run(t.Context(), []string{path}, out)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	crlf := strings.ReplaceAll(string(sample), "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	for content, want := range map[string]string{
		utf16:           "Stored 8 Events",
		"\ufeff" + crlf: "Stored 8 Events",
		`{"apiVersion": "v1", "kind": "List", "items": []}`:              "Stored 0 Events",
		"apiVersion: v1\nkind: Event\nmetadata: {namespace: a, name: b}": "Stored 1 Events",
	} {
		var out strings.Builder
		require.NoError(t, runOn(t, content, &out))
		assert.Contains(t, out.String(), want)
		assert.Contains(t, out.String(), "ERROR 410")
	}
}

func TestTheDemoReadsWhatImportDoes(t *testing.T) {
	const (
		first = `{"apiVersion":"v1","kind":"Event","metadata":{"name":"a"},"count":1}`
		last  = `{"apiVersion":"v1","kind":"Event","metadata":{"name":"a"},"count":2}`
	)
	for name, content := range map[string]string{
		"a watch stream":  first + "\n" + last,
		"a deletion":      last + `{"type":"DELETED","object":{"apiVersion":"v1","kind":"Event","metadata":{"name":"b"}}}`,
		"no kind":         `{"metadata":{"name":"a"},"involvedObject":{},"count":2}`,
		"events.k8s.io":   "{apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: a}, deprecatedCount: 2}",
		"other kinds too": `{"apiVersion":"v1","kind":"Pod"}` + last,
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "events.json"), []byte(content), 0o600))
		events, err := readEvents(t.Context(), []string{dir}, io.Discard)
		require.NoError(t, err, name)
		require.Len(t, events, 1, name)
		assert.Equal(t, "default/a 2", fmt.Sprint(events[0].Namespace, "/", events[0].Name, " ", events[0].Count), name)
	}

	var out strings.Builder
	require.NoError(t, runOn(t, first+"{apiVersion: v1, kind: Event, metadata: {name: a}, count: 1, count: 2}", &out))
	assert.Regexp(t, `^Warning: .*duplicate field "count".*\nStored 1 Events`, out.String())
}

func TestBadFiles(t *testing.T) {
	for content, says := range map[string]string{
		"":                                  "events.json is empty",
		"kind: List":                        "kubectl get events -A -o json",
		`{"kind": "Event"}`:                 "events.json:1: the object needs an apiVersion",
		`{"kind": "List", "items": [null]}`: "item 1: it is not an object",
		`{"apiVersion": "v1", "kind": "Event", "count": "x"}`:                              "events.json:1: ",
		`{"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "a", "name": "b"}}`: `kind "Pod"`,
	} {
		assert.ErrorContains(t, runOn(t, content, io.Discard), says)
	}
}
