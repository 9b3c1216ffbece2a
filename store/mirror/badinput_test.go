package mirror_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

// answering is a source that gives the same answers each time.
func answering(list runtime.Object, open func() watch.Interface) mirror.Source {
	return mirror.Source{Name: "odd", ListerWatcher: &cache.ListWatch{
		ListWithContextFunc:  func(context.Context, metav1.ListOptions) (runtime.Object, error) { return list, nil },
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return open(), nil },
	}}
}

func emptyList(version, next string) *corev1.ConfigMapList {
	return &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: version, Continue: next}}
}

func silence() watch.Interface {
	return watch.NewFake()
}

// sending is an empty source, each of whose watches sends the events and stays open.
func sending(events ...watch.Event) mirror.Source {
	return answering(emptyList("v0", ""), func() watch.Interface {
		results := make(chan watch.Event, len(events))
		for _, event := range events {
			results <- event
		}
		return watch.NewProxyWatcher(results)
	})
}

func TestMistakesInSettingUp(t *testing.T) {
	db := openDB(t)
	expiring := configMaps
	expiring.TTL = time.Hour
	assert.ErrorContains(t, errorOf(mirror.New(nil, configMaps)), "needs a DB")
	assert.ErrorContains(t, errorOf(mirror.New(db, expiring)), "no TTL")
	assert.ErrorContains(t, errorOf(mirror.New(db, store.Resource[*corev1.Pod]{})), "APIVersion")
	assert.ErrorContains(t, errorOf(mirror.NewArchive(db, configMaps, mirror.Retention{Budget: -1})), "Budget (-1)")
	assert.ErrorContains(t, errorOf(mirror.NewArchive(db, store.Resource[*corev1.Event]{APIVersion: "v1", Name: "events"}, mirror.Retention{})), "NewEventArchive")
	_, _, err := mirror.NewEventArchive(nil, series.Config{})
	assert.ErrorContains(t, err, "needs a DB")
	assert.Zero(t, mirror.OriginOf(nil))
	assert.Zero(t, mirror.OriginOf((*corev1.Pod)(nil)))

	config, listerWatcher := newCluster(t, "east").Config(), sending().ListerWatcher
	withCA := newCluster(t, "east").Config()
	withCA.CAData = []byte("not a certificate")
	m := newMirror(t, db, sending())
	for problem, source := range map[string]mirror.Source{
		"DNS label, like":           {Name: "a.b", Config: config},
		"either a Config":           {Name: "a", ListerWatcher: (*cache.ListWatch)(nil)},
		"not both":                  {Name: "a", Config: config, ListerWatcher: listerWatcher},
		"chooses its own namespace": {Name: "a", ListerWatcher: listerWatcher, Namespace: "ns"},
		"its Namespace":             {Name: "a", Config: config, Namespace: "a/b"},
		"its LabelSelector":         {Name: "a", Config: config, LabelSelector: "=="},
		"its FieldSelector":         {Name: "a", Config: config, FieldSelector: "a"},
		"TLS":                       {Name: "a", Config: withCA},
		"being followed already":    sending(),
	} {
		assert.ErrorContains(t, m.Follow(source), problem)
	}
	assert.ErrorContains(t, m.Purge(t.Context(), ""), "DNS label")
	assert.ErrorContains(t, errorOf(mirror.NewArchive(db, configMaps, mirror.Retention{})), `written in "mirror" mode`)

	m.Close()
	assert.ErrorContains(t, m.Follow(sending()), "the mirror is closed")
	assert.ErrorContains(t, m.WaitForSync(t.Context()), "the mirror is closed")
}

func TestAReadOnlyDBCanBeReadButNotFollowedInto(t *testing.T) {
	east, dir := newCluster(t, "east"), newDir(t)
	east.set("a", "1")
	db := openDir(t, dir)
	m := newMirror(t, db, east.source())
	require.NoError(t, db.Close())
	assert.ErrorIs(t, m.WaitForSync(t.Context()), store.ErrClosed)
	assert.ErrorIs(t, m.Follow(sending()), store.ErrClosed)

	db = openDir(t, dir, store.ReadOnly())
	m = newMirror(t, db)
	assert.Equal(t, map[string]string{"east.a": "1"}, values(t, m))
	assert.ErrorIs(t, m.Follow(east.source()), store.ErrReadOnly)
}

func TestASourceThatMisbehavesIsReportedAndRetriedSlowly(t *testing.T) {
	versioned := configMap("a", "1")
	versioned.ResourceVersion = "v1"
	secret := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Secret"}}
	for problem, source := range map[string]mirror.Source{
		"panicked":                      {Name: "odd", ListerWatcher: &cache.ListWatch{}},
		"<nil> that is no list":         answering(nil, nil),
		"ConfigMap that is no list":     answering(versioned, nil),
		"no resourceVersion to watch":   answering(emptyList("", ""), nil),
		"with the same token":           answering(emptyList("v0", "more"), nil),
		"nil watch":                     answering(emptyList("v0", ""), func() watch.Interface { return nil }),
		"ended as soon as it began":     answering(emptyList("v0", ""), watch.NewEmptyWatch),
		"that is no object":             sending(watch.Event{Type: watch.Added, Object: (*corev1.ConfigMap)(nil)}),
		"Pod, and the mirror holds":     sending(watch.Event{Type: watch.Added, Object: &corev1.Pod{}}),
		`Secret", and the mirror holds`: sending(watch.Event{Type: watch.Added, Object: secret}),
		"no resourceVersion to resume":  sending(watch.Event{Type: watch.Added, Object: configMap("a", "1")}),
		`unknown type "RENAMED"`:        sending(watch.Event{Type: "RENAMED", Object: versioned}),
		"ERROR with no status":          sending(watch.Event{Type: watch.Error}),
		"too old, whatever is asked":    sending(watch.Event{Type: watch.Error, Object: &metav1.Status{Code: 410, Message: "too old, whatever is asked"}}),
	} {
		t.Run(problem, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := newMirror(t, openDB(t))
				require.NoError(t, m.Follow(source))
				settle()
				status := statusOf(t, m, "odd")
				assert.Equal(t, mirror.Retrying, status.State)
				assert.ErrorContains(t, status.Err, problem)
				assert.Less(t, status.Failures, int64(10))
			})
		})
	}
}

func TestCloseDoesNotWaitForAListerThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answer := make(chan struct{})
		defer close(answer)
		m := newMirror(t, openDB(t))
		require.NoError(t, m.Follow(mirror.Source{Name: "odd", ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) { <-answer; return nil, nil },
		}}))
		synctest.Wait()
		assert.Equal(t, mirror.Listing, statusOf(t, m, "odd").State)
		began := time.Now()
		m.Close()
		assert.Equal(t, began, time.Now())
	})
}

func TestADeadWatchIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east := newCluster(t, "east")
		m := newMirror(t, openDB(t), east.source())
		defer east.HoldWatches(watches)()
		east.set("a", "1")
		pass(11 * time.Minute)
		assert.Greater(t, len(east.Requests(watches)), 1)
		assert.Positive(t, statusOf(t, m, "east").Failures)
		assert.EqualValues(t, 1, statusOf(t, m, "east").Lists)
	})
}

func TestAReplacementWithNoDeletionIsCuredByAList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east := newCluster(t, "east")
		east.set("a", "old")
		m := newMirror(t, openDB(t), east.source())
		stale, err := m.Collection().Delete(t.Context(), "ns", "east.a", nil)
		require.NoError(t, err)
		stale.UID, stale.ResourceVersion = "another", ""
		_, err = m.Collection().Create(t.Context(), stale)
		require.NoError(t, err)

		east.set("a", "new")
		settle()
		assert.Equal(t, map[string]string{"east.a": "new"}, values(t, m))
		assert.EqualValues(t, 2, statusOf(t, m, "east").Lists)
	})
}
