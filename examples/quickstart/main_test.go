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
