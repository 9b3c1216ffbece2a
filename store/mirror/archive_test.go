package mirror_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/mirror"
)

func newArchive(t *testing.T, db *store.DB, retention mirror.Retention, sources ...mirror.Source) *mirror.Mirror[*corev1.ConfigMap] {
	t.Helper()
	m, err := mirror.NewArchive(db, configMaps, retention)
	require.NoError(t, err)
	follow(t, m, sources...)
	return m
}

// described gives each selected object as "a=1", by its name in the source.
func described(t *testing.T, m *mirror.Mirror[*corev1.ConfigMap], selector string) (found []string) {
	t.Helper()
	for _, obj := range all(t, m, metav1.ListOptions{LabelSelector: selector}) {
		found = append(found, mirror.OriginOf(obj).Name+"="+strings.TrimSpace(obj.Data["value"]))
	}
	return found
}

const deleted, live = mirror.DeletedLabel, "!" + mirror.DeletedLabel

func TestAnArchiveKeepsDeletedObjectsForItsTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east, db := newCluster(t, "east"), openDB(t)
		for _, name := range []string{"watched", "listed", "stays"} {
			east.set(name, "1")
		}
		m := newArchive(t, db, mirror.Retention{TTL: time.Hour}, east.source())
		pass(2 * time.Hour)

		began := time.Now()
		east.delete("watched")
		east.set("watched", "2")
		synctest.Wait()
		east.unseen(func() {
			east.delete("listed")
			east.set("listed", "2")
		})
		settle()
		assert.Equal(t, []string{"listed=1", "watched=1"}, described(t, m, deleted))
		assert.Equal(t, []string{"listed=2", "stays=1", "watched=2"}, described(t, m, live))
		assert.WithinDuration(t, began, mirror.OriginOf(all(t, m, metav1.ListOptions{LabelSelector: deleted})[1]).Deleted, 0)

		pass(58 * time.Minute)
		before := head(db)
		east.unseen(func() {})
		settle()
		assert.EqualValues(t, 3, statusOf(t, m, "east").Lists)
		assert.Equal(t, before, head(db), "a relist with nothing changed")

		pass(2 * time.Minute)
		assert.Equal(t, []string{"listed=2", "stays=1", "watched=2"}, described(t, m, ""))
	})
}

func TestTheBudgetOfAnArchiveTakesOnlyTheLongestDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east := newCluster(t, "east")
		for i := range 8 {
			east.set(fmt.Sprint("c", i), "1"+strings.Repeat(" ", 10_000))
		}
		m := newArchive(t, openDB(t), mirror.Retention{Budget: 25_000}, east.source())
		for _, name := range []string{"c3", "c0", "c2", "c1"} {
			east.delete(name)
			settle()
		}
		assert.Equal(t, []string{"c1=1", "c2=1"}, described(t, m, deleted))
		assert.Equal(t, []string{"c4=1", "c5=1", "c6=1", "c7=1"}, described(t, m, live))

		require.NoError(t, m.Purge(t.Context(), "east"))
		assert.Empty(t, described(t, m, ""))
	})
}

func TestAnObjectThatReentersTheFilterIsLiveAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east := newCluster(t, "east")
		source, hidden := east.source(), configMap("a", "2")
		source.LabelSelector, hidden.Labels = "!hidden", map[string]string{"hidden": "yes"}
		east.set("a", "1")
		m := newArchive(t, openDB(t), mirror.Retention{TTL: time.Hour}, source)
		east.put(hidden)
		settle()
		assert.Equal(t, []string{"a=1"}, described(t, m, deleted))
		east.set("a", "3")
		pass(2 * time.Hour)
		assert.Equal(t, []string{"a=3"}, described(t, m, live))
		assert.Empty(t, described(t, m, deleted))
	})
}

func TestArchivedNamesAreStable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		list, obj := emptyList("v1", ""), configMap("web", "1")
		obj.UID = "abc"
		list.Items = []corev1.ConfigMap{*obj, *configMap("no-uid", "1")}
		m := newArchive(t, openDB(t), mirror.Retention{}, answering(list, silence))
		assert.Equal(t, map[string]string{"odd.web.ba7816bf8f": "1"}, values(t, m), `the SHA-256 of "abc" begins so`)
		assert.EqualValues(t, 1, statusOf(t, m, "odd").Skipped)
	})
}
