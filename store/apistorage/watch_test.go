package apistorage_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/apis/example"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/util/flowcontrol"
)

func TestWatchersResumeAfterARestart(t *testing.T) {
	dir := t.TempDir()
	db := openDB(t, dir)
	s, _ := newStorage(t, db, podCodec, nil)
	held := create(t, s, podNamed("first")).ResourceVersion
	var missed []string
	for i := range 10 {
		missed = append(missed, "ADDED "+create(t, s, podNamed(fmt.Sprint("p", i))).Name)
	}
	require.NoError(t, db.Close())

	s, _ = newStorage(t, openDB(t, dir), podCodec, nil)
	watchers := make([]watch.Interface, 500)
	for i := range watchers {
		watchers[i] = startWatch(t.Context(), t, s, from(held))
	}
	create(t, s, podNamed("last"))
	for _, w := range watchers {
		expect(t, w, append(missed, "ADDED last")...)
	}
}

func TestInitialEventsEndAtOnce(t *testing.T) {
	for _, names := range [][]string{nil, {"a", "b", "c"}} {
		s, _ := newStorage(t, openDB(t, ""), podCodec, nil)
		var added []string
		for _, name := range names {
			added = append(added, "ADDED "+create(t, s, podNamed(name)).Name)
		}
		asInformer := from("")
		asInformer.SendInitialEvents, asInformer.ResourceVersionMatch = new(true), metav1.ResourceVersionMatchNotOlderThan
		asInformer.Predicate.AllowWatchBookmarks = true
		w := startWatch(t.Context(), t, s, asInformer)

		expect(t, w, added...)
		event, bookmark := next(t, w) // a periodic one would take a minute, which is too long for next
		require.Equal(t, "BOOKMARK ", event)
		assert.Equal(t, "true", bookmark.(*example.Pod).Annotations[metav1.InitialEventsAnnotationKey])
		assert.Equal(t, list(t, s, from("")).ResourceVersion, bookmark.(*example.Pod).ResourceVersion)
	}
}

func overHTTP(ctx context.Context) context.Context {
	return request.WithRequestInfo(ctx, &request.RequestInfo{Verb: "watch"})
}

func TestAnEventIsSerialisedOnce(t *testing.T) {
	s, _ := newStorage(t, openDB(t, ""), podCodec, nil)
	watchers := make([]watch.Interface, 20)
	for i := range watchers {
		watchers[i] = startWatch(overHTTP(t.Context()), t, s, from("1"))
	}
	direct := startWatch(t.Context(), t, s, from("1"))
	create(t, s, podNamed("a"))

	calls := map[runtime.Identifier]int{}
	serialise := func(obj runtime.Object, id runtime.Identifier) string {
		var out bytes.Buffer
		require.NoError(t, obj.(runtime.CacheableObject).CacheEncode(id, func(obj runtime.Object, w io.Writer) error {
			calls[id]++
			pod := obj.(*example.Pod)
			_, err := fmt.Fprint(w, id, " ", pod.Name)
			pod.Name = "altered by an encoder"
			return err
		}, &out))
		return out.String()
	}

	_, altered := next(t, watchers[0])
	require.NoError(t, meta.NewAccessor().SetName(altered, "mine"))
	assert.Equal(t, "own mine", serialise(altered, "own"))
	for _, w := range watchers[1:] {
		_, obj := next(t, w)
		obj.(runtime.CacheableObject).GetObject().(*example.Pod).Name = "altered by a reader"
		assert.Equal(t, "json a", serialise(obj, "json"))
		assert.Equal(t, "protobuf a", serialise(obj, "protobuf"))
	}
	assert.Equal(t, map[runtime.Identifier]int{"own": 1, "json": 1, "protobuf": 1}, calls)

	_, plain := next(t, direct)
	assert.IsType(t, &example.Pod{}, plain, "a reflector would discard anything else")
}

func TestRequestWatchProgress(t *testing.T) {
	s, _ := newStorage(t, openDB(t, ""), podCodec, nil)
	opts := from("1")
	unasked := startWatch(t.Context(), t, s, opts)
	opts.ProgressNotify = true
	asked := startWatch(t.Context(), t, s, opts)

	require.NoError(t, s.RequestWatchProgress(t.Context()))
	expect(t, asked, "BOOKMARK ")
	create(t, s, podNamed("a"))
	expect(t, unasked, "ADDED a")
}

func TestDestroyEndsOnlyItsOwnWatches(t *testing.T) {
	db := openDB(t, "")
	old, destroy := newStorage(t, db, podCodec, nil)
	current, _ := newStorage(t, db, podCodec, nil)
	version := create(t, old, podNamed("a")).ResourceVersion
	ended, going := startWatch(t.Context(), t, old, from(version)), startWatch(t.Context(), t, current, from(version))

	destroy()
	destroy()
	_, open := <-ended.ResultChan()
	assert.False(t, open)
	create(t, current, podNamed("b"))
	expect(t, going, "ADDED b")
	assert.Equal(t, []string{"a", "b"}, namesIn(list(t, current, from(""))))
}

func TestATriggerWakesOnlyItsWatchers(t *testing.T) {
	db := openDB(t, "")
	s, _ := newStorage(t, db, podCodec, nil)
	for i := range 100 {
		startWatch(t.Context(), t, s, onNode(fmt.Sprint("idle-", i), "1"))
	}
	busy := startWatch(t.Context(), t, s, onNode("busy", "1"))

	pod := podNamed("a")
	pod.Spec.NodeName = "busy"
	create(t, s, pod)
	expect(t, busy, "ADDED a")
	require.NoError(t, s.GuaranteedUpdate(t.Context(), "/pods/ns/a", &example.Pod{}, false, nil,
		storage.SimpleUpdate(func(obj runtime.Object) (runtime.Object, error) {
			obj.(*example.Pod).Spec.NodeName = "elsewhere"
			return obj, nil
		}), nil))
	expect(t, busy, "DELETED a")
	assert.EqualValues(t, 2, db.Stats().Wakeups)
}

type seat chan struct{}

func (s seat) Signal() { close(s) }
func (s seat) Wait()   { <-s }

func TestAWatchKeepsItsSeatForItsInitialEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newStorage(t, openDB(t, ""), podCodec, nil)
		for i := range 100 {
			create(t, s, podNamed(fmt.Sprint("p", i)))
		}
		freed := make(seat)
		w := startWatch(flowcontrol.WithInitializationSignal(t.Context(), freed), t, s, from("0"))
		synctest.Wait()
		select {
		case <-freed:
			require.Fail(t, "the seat was freed with no event read")
		default:
		}
		for range 100 {
			next(t, w)
		}
		freed.Wait()
	})
}

func TestAHookCanUseTheMetadataOfASharedEvent(t *testing.T) {
	s, _ := newStorage(t, openDB(t, ""), podCodec, nil)
	hooked, other := startWatch(overHTTP(t.Context()), t, s, from("1")), startWatch(overHTTP(t.Context()), t, s, from("1"))
	create(t, s, podNamed("a"))

	_, obj := next(t, hooked)
	obj.(metav1.Object).SetName("altered")
	assert.Equal(t, "altered", obj.(runtime.CacheableObject).GetObject().(metav1.Object).GetName())
	expect(t, other, "ADDED a")
}

func TestDestroyingAnEmptyResourceFreesItsRing(t *testing.T) {
	db := openDB(t, "")
	s, destroy := newStorage(t, db, podCodec, nil)
	create(t, s, podNamed("a"))
	require.NoError(t, s.Delete(t.Context(), "/pods/ns/a", &example.Pod{}, nil, nil, nil, storage.DeleteOptions{}))
	destroy()

	s, _ = newStorage(t, db, podCodec, nil)
	expect(t, startWatch(t.Context(), t, s, from("1")), "ADDED a", "DELETED a")
	assert.Positive(t, db.Stats().RingMisses, "they came from history")
}
