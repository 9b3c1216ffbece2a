package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/series"
)

func configMap(name, value string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q},"data":{"k":%q}}`+"\n", name, value)
}

func TestImport(t *testing.T) {
	dir, file := filepath.Join(t.TempDir(), "new"), filepath.Join(t.TempDir(), "saved.json")
	asPowerShell := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(configMap("a", "1") + "\r\n"))
	require.NoError(t, os.WriteFile(file, []byte(asPowerShell), 0o600))

	assert.Equal(t, "Created 2 objects. The database is at version 3.\n", tryWith(t, configMap("b", "1"), "import", dir, file, "-", "-n", "prod").succeeded(t))
	assert.Equal(t, "configmap/a\nconfigmap/b\n", logbook(t, "get", dir, "cm", "-n", "prod", "-o", "name"))

	changed := configMap("a", "2") + configMap("b", "1")
	tryWith(t, changed, "import", dir, "-", "-n", "prod").failed(t, exitFailed, "--replace")
	assert.Contains(t, tryWith(t, changed, "import", dir, "-", "-n", "prod", "--replace").succeeded(t), "1 replaced; 1 already stored")
	try(t, "import", dir, "-").failed(t, exitFailed, "stdin is empty")

	for _, name := range []string{".", "logbook.db", "journal-0"} {
		if runtime.GOOS != "windows" {
			assert.Zero(t, must(os.Stat(filepath.Join(dir, name))).Mode().Perm()&0o077, name)
		}
	}
}

func TestAFailedImportLeavesNoDatabase(t *testing.T) {
	parent := t.TempDir()
	for _, dir := range []string{filepath.Join(parent, "new"), parent} {
		tryWith(t, configMap("a", "1")+"{", "import", dir, "-").failed(t, exitFailed, "stdin:2: invalid JSON")
		try(t, "import", dir, "absent.json").failed(t, exitFailed, "absent.json")
		assert.Empty(t, must(os.ReadDir(parent)))
	}

	file := filepath.Join(parent, "notes")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	try(t, "import", parent, "-").failed(t, exitFailed, "holds no database")
	try(t, "import", file, parent).failed(t, exitUsage, "is a file")
	assert.Len(t, must(os.ReadDir(parent)), 1)
}

func TestWhatIsPrintedCanBeImported(t *testing.T) {
	source := fixture(t)
	for _, line := range []string{"export", "export -o yaml", "export -o jsonl", "changes -o json", "changes -o yaml"} {
		printed, target := logbook(t, on(source, line)...), t.TempDir()
		assert.Contains(t, tryWith(t, printed, "import", target, "-").succeeded(t), "Created 6 objects", line)
		assert.Contains(t, tryWith(t, logbook(t, "export", source), "import", target, "-").succeeded(t), "Created 0 objects; 6 already stored", line)
	}
}

func TestNothingExpiresUnasked(t *testing.T) {
	dir := fixture(t)
	before := fingerprint(dir)
	try(t, "fold", dir).failed(t, exitFailed, "3 of the 3 events: pass --expire")
	tryWith(t, configMap("a", "1"), "import", dir, "-").failed(t, exitFailed, "--expire")
	assert.Equal(t, before, fingerprint(dir))

	restored := filepath.Join(t.TempDir(), "restored")
	logbook(t, "compact", dir)
	logbook(t, "shrink", dir)
	logbook(t, "restore", dir, restored)
	for _, dir := range []string{dir, restored} {
		assert.Contains(t, logbook(t, "stats", dir), "3 overdue")
	}

	tryWith(t, configMap("a", "1"), "import", dir, "-", "--expire").succeeded(t)
	assert.Contains(t, logbook(t, "changes", dir), "configmap/a")
}

func TestFoldKeepsTheTTL(t *testing.T) {
	dir := build(t, func(db *store.DB) {
		events := must(series.New(db, series.Config{TTL: 720 * time.Hour, KeyPrefix: "/archive/"})).Core()
		for _, name := range []string{"a", "b", "c"} {
			must(events.Create(t.Context(), event(name, "web", "BackOff", "Warning", longAgo)))
		}
	})
	imported := t.TempDir()
	tryWith(t, logbook(t, "export", dir), "import", imported, "-").succeeded(t)

	for dir, ttl := range map[string]string{dir: `TTL 7(20h0m0s|19h59m\d+s)`, imported: `TTL 87\d{4}h`} {
		assert.Equal(t, "Folded 2 of 3 Events into others.\n", logbook(t, "fold", dir))
		assert.Regexp(t, `Pod/web +6 `, logbook(t, "events", dir, "-A"))
		assert.Regexp(t, ttl, logbook(t, "stats", dir))
		assert.Contains(t, logbook(t, "stats", dir), "Versions:  1 to ")
	}
}

func TestCompactAndShrink(t *testing.T) {
	dir := build(t, func(db *store.DB) {
		configMaps := must(store.NewCollection(db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"}))
		for range 8 {
			must(configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named("a", "b"), Data: map[string]string{"k": strings.Repeat("x", 1<<20)}}))
			must(configMaps.Delete(t.Context(), "a", "b", nil))
		}
	})
	try(t, "compact", dir, "--to", "").failed(t, exitUsage, "--to is empty")
	try(t, "compact", dir, "--to", "99").failed(t, exitFailed, "keeps 1 to 17")
	assert.Equal(t, "Freed 2.0 MiB of history. The database keeps versions 5 to 17.\n", logbook(t, "compact", dir, "--to", "5"))
	try(t, "changes", dir, "--since", "4").failed(t, exitFailed, "compacted: the database keeps 5 to 17")
	assert.Equal(t, "Freed 6.0 MiB of history. The database keeps versions 17 to 17.\n", logbook(t, "compact", dir))

	size := func() int64 { return must(os.Stat(filepath.Join(dir, "logbook.db"))).Size() }
	before := size()
	assert.Contains(t, logbook(t, "shrink", dir), "now take")
	assert.Less(t, size(), before/4)
	assert.Contains(t, logbook(t, "stats", dir), "Versions:  17 to 17")
}

func TestBackupAndRestore(t *testing.T) {
	dir, backup, restored := fixture(t), filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "restored")
	assert.Contains(t, logbook(t, "backup", dir, backup), "Backed up 6 objects, at version 10")
	assert.Equal(t, logbook(t, "changes", dir, "-o", "json"), logbook(t, "changes", backup, "-o", "json"))

	before := fingerprint(dir)
	try(t, "backup", backup, dir).failed(t, exitFailed, dir)
	try(t, "restore", backup, dir).failed(t, exitFailed, dir)
	assert.Equal(t, before, fingerprint(dir))

	const minimum = "4000000000000000000"
	assert.Contains(t, logbook(t, "restore", backup, restored, "--minimum", minimum), "at version "+minimum)
	assert.Equal(t, logbook(t, "get", dir, "pods,nodes,events", "-A", "-o", "name"), logbook(t, "get", restored, "pods,nodes,events", "-A", "-o", "name"))
	try(t, "changes", restored, "--since", "10").failed(t, exitFailed, "compacted")
}

func TestABackupThatIsWrittenToStaysABackup(t *testing.T) {
	backup := filepath.Join(t.TempDir(), "backup")
	logbook(t, "backup", fixture(t), backup)
	for _, line := range []string{"fold --expire", "compact", "shrink"} {
		logbook(t, on(backup, line)...)
	}
	try(t, "changes", backup, "--since", "2").failed(t, exitFailed, "compacted")
	_, err := store.Open(backup)
	assert.ErrorContains(t, err, "it is a backup")
}

func TestAnImportThatWasKilledCanBeRunAgain(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"lock", "journal-0", "logbook.db.part"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	try(t, "stats", dir).failed(t, exitDamaged, "run it again")
	assert.Equal(t, "Created 1 object. The database is at version 2.\n", tryWith(t, configMap("a", "1"), "import", dir, "-").succeeded(t))
	assert.Contains(t, logbook(t, "stats", dir), "Versions:  1 to 2\n")
	checkAtCleanup(t, dir)
}
