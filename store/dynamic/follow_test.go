package dynamic_test

import (
	"context"
	"fmt"
	"iter"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
)

// following runs write while it follows, inside synctest, and returns all that comes.
func following[T any](t *testing.T, follow func(context.Context) iter.Seq2[T, error], text func(T) string, write func()) (all []string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	time.AfterFunc(time.Second+time.Millisecond, write) // between two polls
	items, err := collect(follow(ctx))
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	for _, item := range items {
		all = append(all, text(item))
	}
	return all
}

func changeText(c dynamic.Change) string {
	return fmt.Sprint(c.Object.GetResourceVersion(), " ", c.Type, " ", c.Object.GetName(), " ", c.Object.Object["data"])
}

func TestFollowTakesInNewResourcesAndOutlivesCompaction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t)
		load(t, db, configMap("a", "1")+configMap("b", "1"))
		view := dynamic.ViewOf(db)
		got := following(t, func(ctx context.Context) iter.Seq2[dynamic.Change, error] {
			return view.Follow(ctx, dynamic.Query{}, "2")
		}, changeText, func() {
			load(t, db, octopus)
			time.Sleep(time.Second)
			load(t, db, configMap("c", "1"))
			assert.NoError(t, db.Compact(t.Context(), "5"))
		})
		assert.Equal(t, []string{"3 ADDED b map[k:1]", "4 ADDED a <nil>", "5 ADDED c map[k:1]"}, got)

		_, err := collect(view.Follow(t.Context(), dynamic.Query{}, "4"))
		assert.True(t, apierrors.IsResourceExpired(err), err)
		time.AfterFunc(time.Second, func() { assert.NoError(t, db.Close()) })
		_, err = collect(view.Follow(t.Context(), dynamic.Query{}, ""))
		assert.ErrorIs(t, err, store.ErrClosed)
	})
}

func TestWatchAddsAndDeletesAsTheSelectorMatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, store.WithRing(2, 1<<20)) // so that some come from history
		load(t, db, configMap("a", "off"))
		watch := func(ctx context.Context) iter.Seq2[dynamic.Change, error] {
			return dynamic.ViewOf(db).Watch(ctx, dynamic.Query{Resources: []string{"cm"}, FieldSelector: "data.k!=off"}, "")
		}
		got := following(t, watch, changeText, func() {
			for _, text := range []string{configMap("a", "1"), configMap("a", "2"), configMap("a", "off"), watched("DELETED", configMap("a", "off"))} {
				_, err := tryImport(t, db, text, dynamic.ImportOptions{Replace: true})
				assert.NoError(t, err)
			}
		})
		assert.Equal(t, []string{"3 ADDED a map[k:1]", "4 MODIFIED a map[k:2]", "5 DELETED a map[k:2]"}, got)
	})
}

func TestFollowEventsLearnsOfNewOwners(t *testing.T) {
	const pod = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":%q,"ownerReferences":[{"apiVersion":"batch/v1","kind":"Job","name":%q,"uid":"u"}]}}`
	const event = `{"metadata":{"name":%q},"involvedObject":{"kind":"Pod","namespace":"default","name":%q}}`
	synctest.Test(t, func(t *testing.T) {
		db := open(t)
		require.Empty(t, load(t, db, fmt.Sprintf(pod, "old", "backup")).Warnings)
		follow := func(ctx context.Context) iter.Seq2[*corev1.Event, error] {
			return dynamic.ViewOf(db).FollowEvents(ctx, dynamic.EventQuery{For: "job/backup", Owned: true}, "")
		}
		got := following(t, follow, (*corev1.Event).GetName, func() {
			load(t, db, fmt.Sprintf(event, "first", "old"))
			time.Sleep(time.Second)
			load(t, db, fmt.Sprintf(pod+pod, "new", "backup", "other", "report")+fmt.Sprintf(event+event, "second", "new", "unwanted", "other"))
		})
		assert.Equal(t, []string{"first", "second"}, got)
	})
}
