package proof_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/testing/tier"
)

const bugVariable = "LOGBOOK_PROOF_BUG"

// bug is a statement that runs before some code, in a copy of the store.
type bug struct {
	name         string
	file, before string
	statement    string
	test         string // which must fail
	failure      string // a regular expression for its output
}

var bugs = []bug{
	{
		"the journal skips a sync", "log/disk/journal/segment.go", "return s.file.Sync()",
		"if offset >= framesOffset { return nil }",
		"TestPowerLossAtEverySyncLosesNothingAcknowledged", "a write is lost",
	},
	{
		"the bbolt file skips its syncs", "log/disk/boltfile/boltfile.go", "return f.checkpoint.ID\n",
		"f.db.NoSync = true",
		"TestPowerLossAtEverySyncLosesNothingAcknowledged", "power lost at operation",
	},
	{
		"the journal is reused before its checkpoint", "log/disk/log.go", "if err := l.checkpointThrough(l.journal.RotationNeeds())",
		"l.checkpointed.Store(l.journal.RotationNeeds())",
		"TestPowerLossAtEverySyncLosesNothingAcknowledged", "older than the journal needs",
	},
	{
		"a new database skips the sync of its directory", "log/disk/open.go", "if err := l.dir.sync(); ",
		"l.writing = true; return l.rotateAndTrim()",
		"TestPowerLossOfDirectoryEntriesInACreation", "a write is lost",
	},
	{
		"a copy skips the sync of its directory", "log/disk/image.go", "return d.sync()",
		"return nil",
		"TestPowerLossOfDirectoryEntriesInACopy", "power lost after the operation",
	},
	{
		"the parents of a new directory are not synced", "log/disk/filesystem.go", "for parent := ",
		"return nil",
		"TestPowerLossOfDirectoryEntriesInACreation", "a write is lost",
	},
	{
		"a copy makes its journal before its temporary name is durable", "log/disk/directory.go", "return d.sync()",
		"return nil",
		"TestPowerLossOfDirectoryEntriesInACopy", "an unfinished copy must be refused|cannot be repeated",
	},
	{
		"a failed copy removes its files with no sync between", "log/disk/image.go", "if err := d.sync(); err != nil {\n\t\treturn err\n\t}\n\treturn d.remove(",
		"return d.remove(partialBoltName)",
		"TestPowerLossOfDirectoryEntriesInACopy", "cannot be repeated",
	},
	{
		"a shrink does not sync the mode of its file", "log/disk/shrink.go", "return d.FileSystem.Sync(d.file(shrunkBoltName))",
		"return nil",
		"TestPowerLossOfDirectoryEntriesInAShrink", "has lost its mode",
	},
	{
		"a shrink skips the sync of its directory", "log/disk/shrink.go", "if err := l.dir.sync(); ",
		"return renameErr",
		"TestPowerLossOfDirectoryEntriesInALiveShrink", "power lost after the operation",
	},
	{
		"a frame that found no room counts as written", "log/disk/journal/segment.go", "return &log.NoRoomError{Cause: err}",
		"return nil",
		"TestRunningOutOfRoomAtEachWrite", "after a kill|damaged",
	},
	{
		"recovery forgets the last group", "log/disk/journal/journal.go", "return j, r.groups, nil",
		"r.groups = r.groups[:max(len(r.groups)-1, 0)]",
		"TestKillsLoseNothingThatWasAcknowledgedOrWatched", "a write is lost|a revision was reused",
	},
	{
		"writes go on after a failure", "log/disk/log.go", "if l.failure == nil {",
		"return cause",
		"TestFailingEachWriteOrSyncOfEitherFile", "writes must be refused",
	},
	{
		"checksums are not compared", "log/disk/boltfile/checksum.go", "return content, uint64(",
		"return content, true",
		"TestAZeroedFreelistACutAndAFlippedValueAreNamed", "has the wrong content",
	},
	{
		"a watch drops an event", "objects/watch.go", "return w.send(ctx, watch.Event{Type: eventType,",
		"if w.query.Term != nil && c.Prev != nil && c.Rev%20 == 0 { return nil }",
		"TestHistoriesInMemory", "a gap: ",
	},
	{
		"a watch repeats an event", "objects/watch.go", "return w.send(ctx, watch.Event{Type: eventType,",
		"if w.query.Term != nil && c.Prev != nil && c.Rev%20 == 0 { _ = w.send(ctx, watch.Event{Type: eventType, Object: shared.DeepCopyObject()}) }",
		"TestHistoriesInMemory", "repeated or out of order",
	},
	{
		"a bookmark is sent early", "objects/watch.go", "w.bookmarkRev = max(w.bookmarkRev, w.feed.Progress())",
		"if w.query.Term != nil { w.bookmarkRev = w.handle.store.engine.State().Head }",
		"TestHistoriesInMemory", "a gap: BOOKMARK",
	},
	{
		"a transaction's reads are not checked", "mvcc/group.go", "if e.liveAfter(op.Key, b).Revision() != op.Expect {",
		"if op.Action == Check { continue }",
		"TestHistoriesOnDiskWithReopening", "not linearizable",
	},
}

// needsARace is the bugs that only some interleavings show. The soak runs until one does.
var needsARace = []string{"a bookmark is sent early", "a transaction's reads are not checked"}

// plantBugs returns, by path, the source files with every bug, each behind a switch.
func plantBugs(t *testing.T) map[string]string {
	t.Helper()
	internal, err := filepath.Abs("../..")
	require.NoError(t, err)
	sources := map[string]string{}
	for _, b := range bugs {
		path := filepath.Join(internal, b.file)
		if sources[path] == "" {
			source, err := os.ReadFile(path)
			require.NoError(t, err)
			sources[path] = string(source)
		}
		require.Equal(t, 1, strings.Count(sources[path], b.before), "the place in %s for %q has changed", b.file, b.name)
		sources[path] = strings.Replace(sources[path], b.before, fmt.Sprintf("if plantedBug == %q { %s }\n%s", b.name, b.statement, b.before), 1)

		dir := filepath.Dir(path)
		sources[filepath.Join(dir, "planted.go")] = fmt.Sprintf("package %s\nimport \"os\"\nvar plantedBug = os.Getenv(%q)\n", filepath.Base(dir), bugVariable)
	}
	return sources
}

// buildWith compiles these tests with some source files replaced, and returns the
// program. The files on disk are not touched.
func buildWith(t *testing.T, sources map[string]string) string {
	t.Helper()
	scratch := t.TempDir()
	write := func(name string, content []byte) string {
		path := filepath.Join(scratch, name)
		require.NoError(t, os.WriteFile(path, content, 0o600))
		return path
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, source := range sources {
		overlay.Replace[path] = write(fmt.Sprint(len(overlay.Replace), ".go"), []byte(source))
	}
	encoded, err := json.Marshal(overlay)
	require.NoError(t, err)
	program := filepath.Join(scratch, "buggy.exe")
	output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", write("overlay.json", encoded), "-o", program).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return program
}

func TestEachPlantedBugHasItsPlace(t *testing.T) {
	t.Parallel()
	plantBugs(t)
}

// Each proof runs at the length of this test's tier, and stops at its first failure.
func TestEachPlantedBugIsCaught(t *testing.T) {
	tier.SkipIfShort(t)
	t.Parallel()
	program := buildWith(t, plantBugs(t))
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			if slices.Contains(needsARace, b.name) && !tier.Soak() {
				t.Skip("only make soak is long enough to be sure of the race")
			}
			proof := exec.CommandContext(t.Context(), program, "-test.run=^"+b.test+"$", "-test.timeout=5m")
			proof.Env = append(os.Environ(), bugVariable+"="+b.name)
			output, err := proof.CombinedOutput()
			assert.Error(t, err, "%s passed", b.test)
			assert.Regexp(t, b.failure, string(output))
		})
	}
}
