package checker

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// watcher follows the database through many short watches, each resumed on any
// replica from the last event or bookmark of the one before.
type watcher struct {
	actor
	filter      filter
	isReference bool
	position    int64 // 0 when it must begin with initial events
}

// errWatchOver says that a watch has closed, or that the run needs no more of it.
var errWatchOver = errors.New("the watch is over")

func (w *watcher) follow(ctx context.Context) error {
	w.position = w.history.first
	for ctx.Err() == nil && !w.reachedEnd() {
		err := w.watch(ctx)
		if apierrors.IsResourceExpired(err) {
			w.history.addTooOld(tooOldRead{w.position, w.floor.Load()})
			err, w.position = nil, 0
		}
		if err != nil && !errors.Is(err, errWatchOver) && w.unlessExpected(err) != nil {
			return err
		}
		if !w.isReference && w.oneIn(8) {
			w.position = w.recentRev()
		}
		pause()
	}
	return nil
}

func (w *watcher) reachedEnd() bool {
	select {
	case <-w.lastKnown:
		return w.position >= w.history.last
	default:
		return false
	}
}

func (w *watcher) watch(ctx context.Context) error {
	opts := w.filter.options()
	opts.ResourceVersion, opts.AllowWatchBookmarks = version(w.position), true
	if w.position == 0 {
		opts.SendInitialEvents, opts.ResourceVersionMatch = new(true), metav1.ResourceVersionMatchNotOlderThan
	}
	opened := call{begin: w.history.now()}
	source, err := w.anyReplica().current.Load().withoutTTL.Watch(ctx, w.filter.namespace, opts)
	if err != nil {
		return err
	}
	defer source.Stop()

	if w.position == 0 {
		s, err := w.readInitialEvents(source)
		if err != nil {
			return err
		}
		opened.head, opened.end, w.position = s.rev, w.history.now(), s.rev
		w.history.addCall(opened, nil)
		w.history.addSnapshot(s)
	}
	return w.readChanges(source)
}

func (w *watcher) readInitialEvents(source watch.Interface) (snapshot, error) {
	s := snapshot{filter: w.filter}
	for {
		e, err := w.receive(source)
		switch {
		case err != nil:
			return s, err
		case e.kind == watch.Added:
			s.objects = append(s.objects, e.object)
		case e.kind == watch.Bookmark:
			s.rev = e.rev
			slices.SortFunc(s.objects, func(a, b object) int { return cmp.Compare(a.key, b.key) })
			return s, nil
		default:
			return s, violated("%v among the initial events of a watch", e)
		}
	}
}

func (w *watcher) readChanges(source watch.Interface) error {
	s := stream{filter: w.filter, after: w.position}
	defer func() { w.history.addStream(s) }()

	for left := 1 + w.random.IntN(200); left > 0 && !w.reachedEnd(); left-- {
		e, err := w.receive(source)
		if err != nil {
			return err
		}
		s.events, w.position = append(s.events, e), e.rev
		if w.isReference {
			w.history.addObserved(e)
			w.referenceRev.Store(e.rev)
		} else if w.oneIn(20) {
			pause() // to fall behind
		}
	}
	return nil
}

func (w *watcher) receive(source watch.Interface) (event, error) {
	var received watch.Event
	select {
	case received = <-source.ResultChan():
	case <-w.lastKnown:
		if !w.reachedEnd() {
			received = <-source.ResultChan()
		}
	}
	switch m, _ := received.Object.(*corev1.ConfigMap); {
	case received.Type == "":
		return event{}, errWatchOver
	case received.Type == watch.Error:
		return event{}, apierrors.FromObject(received.Object)
	case m == nil:
		return event{}, violated("a watch sent a %T", received.Object)
	case received.Type == watch.Bookmark:
		return event{watch.Bookmark, object{rev: revision(m.ResourceVersion)}}, nil
	default:
		return event{received.Type, objectOf(m)}, nil
	}
}
