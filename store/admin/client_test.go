package admin

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

// withHistory has several pages of objects and of changes, and an object larger than a page.
func withHistory(t *testing.T) *fixture {
	t.Helper()
	f := start(t, t.TempDir(), defaultLimits())
	f.fill(t, 60, 40_000)
	must(f.configMaps.Create(t.Context(), configMap("large", 2<<20)))
	for i := range 30 {
		must(f.configMaps.Modify(t.Context(), "prod", fmt.Sprint(i), func(c *corev1.ConfigMap) error {
			c.Labels = map[string]string{"changed": "yes"}
			return nil
		}))
	}
	must(f.configMaps.Delete(t.Context(), "prod", "7", nil))
	require.NoError(t, f.client.Compact(t.Context(), "5"))
	return f
}

func TestAClientReadsWhatTheProgramDoes(t *testing.T) {
	ctx, f := t.Context(), withHistory(t)
	local := dynamic.ViewOf(f.db)
	for count, q := range map[int]dynamic.Query{60: {}, 49: {At: "50"}, 29: {LabelSelector: "changed"}, 1: {Namespace: "prod", Name: "large"}} {
		objects := must(collect(f.client.Objects(ctx, q)))
		assert.Len(t, objects, count)
		assert.True(t, assert.ObjectsAreEqual(must(collect(local.Objects(ctx, q))), objects), q)
		assert.True(t, assert.ObjectsAreEqual(must(collect(local.Changes(ctx, q, ""))), must(collect(f.client.Changes(ctx, q, "")))), q)
	}
	assert.Len(t, must(collect(f.client.History(ctx, "cm", "prod", "7"))), 3)
	assert.Equal(t, must(local.Inventory(ctx)), must(f.client.Inventory(ctx)))
	assert.Equal(t, "5", must(f.client.Stats(ctx)).Floor.String())
}

func TestOnlyWhatIsAskedForIsSent(t *testing.T) {
	f := withHistory(t)
	scan := request{Method: methodScan, Scope: mvcc.Scope{Key: "/registry/configmaps/"}, Rev: f.db.Stats().Revision.Revision()}
	page := must(f.client.remote.call(t.Context(), scan))
	assert.True(t, page.More)
	assert.Len(t, page.Records, 27, "a mebibyte")

	scan.Scope.Name = "12"
	assert.Len(t, must(f.client.remote.call(t.Context(), scan)).Records, 1)
}

func TestBackup(t *testing.T) {
	ctx, f, dir := t.Context(), withHistory(t), filepath.Join(t.TempDir(), "backup")
	_, _, err := f.client.Backup(ctx, f.dir)
	assert.ErrorIs(t, err, fs.ErrExist)
	assert.Zero(t, storetest.Inside(f.db).Measurements().LastBackup)

	version, objects, err := f.client.Backup(ctx, dir)
	require.NoError(t, err)
	assert.Equal(t, f.version()+" 60", fmt.Sprint(version, objects))
	assert.NotZero(t, storetest.Inside(f.db).Measurements().LastBackup)

	require.NoError(t, store.Check(ctx, dir))
	_, err = store.Open(dir)
	assert.ErrorContains(t, err, "it is a backup")
	backup := must(store.Open(dir, store.ReadOnly()))
	defer backup.Close()
	changes := func(db *store.DB) []dynamic.Change {
		return must(collect(dynamic.Changes(ctx, db, dynamic.Query{}, "")))
	}
	assert.True(t, assert.ObjectsAreEqual(changes(f.db), changes(backup)))
	assert.Equal(t, must(dynamic.Resources(ctx, f.db)), must(dynamic.Resources(ctx, backup)))
}
