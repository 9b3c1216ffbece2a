package mirror_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/store/mirror"
)

// traits are the lasting ways in which a simulated source differs from a plain kube-apiserver.
type traits struct {
	opaque       bool          // its versions are no numbers
	maxPage      int           // the most items in a page, whatever the limit; 0 for no bound
	ignoresLimit bool          // it sends no pages
	tokensExpire bool          // it never serves a second page
	bookmarks    bool          // a watch sends one when it has caught up
	watchList    bool          // it knows sendInitialEvents
	startsAtZero bool          // until its first write, a list has version "0"
	watchLasts   time.Duration // 0 for as long as the client asks
	whenStale    staleAnswer
}

// staleAnswer is how a source answers a watch from before its history.
type staleAnswer int

const (
	expiredEvent staleAnswer = iota
	goneResponse
	justCloses
	internalErrorEvent
	internalErrorResponse
	staleAnswers
)

// fault is what goes wrong with one request. The zero fault is none.
type fault struct {
	delay time.Duration
	err   error          // fails the request
	list  runtime.Object // answers a list

	// After so many events, a watch sends extra if it has a type, and then hangs, closes or goes on.
	after         int
	extra         watch.Event
	hangs, closes bool
}

// simulated is a source of ConfigMaps that costs little and can misbehave. Use it in a bubble.
type simulated struct {
	traits

	mu        sync.Mutex
	changed   chan struct{} // closed and replaced by each change
	cut       chan struct{} // closed and replaced to end all watches
	rev       int
	floor     int // the oldest version that a watch can start from
	highest   int // of any incarnation
	rebuilds  int
	writes    int
	objects   map[string]*corev1.ConfigMap
	log       []logged
	snapshots []snapshot // a continue token is an index into it, and an offset
}

type logged struct {
	rev   int
	event watch.Event
}

type snapshot struct {
	rebuilds int
	list     corev1.ConfigMapList
}

const firstRev = 1_000_000

func newSimulated(t traits) *simulated {
	return &simulated{
		traits: t, changed: make(chan struct{}), cut: make(chan struct{}),
		rev: firstRev, floor: firstRev, objects: map[string]*corev1.ConfigMap{},
	}
}

func (s *simulated) version(rev int) string {
	if s.opaque {
		return "v" + strconv.Itoa(rev)
	}
	return strconv.Itoa(rev)
}

// revOf returns 0 for "" and "0".
func revOf(version string) int {
	rev, _ := strconv.Atoi(strings.TrimPrefix(version, "v"))
	return rev
}

// write makes changes at one new version.
func (s *simulated) write(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rev++
	s.writes++
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *simulated) record(kind watch.EventType, obj *corev1.ConfigMap) {
	obj.ResourceVersion = s.version(s.rev)
	s.log = append(s.log, logged{s.rev, watch.Event{Type: kind, Object: obj}})
}

// set gives objects a value, at one version.
func (s *simulated) set(value string, names ...string) {
	s.write(func() {
		for _, name := range names {
			obj, kind := configMap(name, value), watch.Added
			obj.UID = types.UID(fmt.Sprint(name, "-", s.writes))
			if old := s.objects[name]; old != nil {
				obj.UID, kind = old.UID, watch.Modified
			}
			s.objects[name] = obj
			s.record(kind, obj)
		}
	})
}

// delete deletes objects at one version, as the end of an etcd lease does.
func (s *simulated) delete(names ...string) {
	s.write(func() {
		for _, name := range names {
			if obj := s.objects[name]; obj != nil {
				delete(s.objects, name)
				s.record(watch.Deleted, obj.DeepCopy())
			}
		}
	})
}

// deleteCorrupt deletes an object that cannot be decoded, so each watch that comes to it fails.
func (s *simulated) deleteCorrupt(name string) {
	s.write(func() {
		delete(s.objects, name)
		s.log = append(s.log, logged{s.rev, errorEvent(apierrors.NewInternalError(errors.New("corrupt object has been deleted")))})
	})
}

// deleteSilently tells no watch.
func (s *simulated) deleteSilently(name string) {
	s.write(func() { delete(s.objects, name) })
}

// compact ends all watches, and drops all history.
func (s *simulated) compact() {
	s.write(func() {
		s.floor, s.log = s.rev, nil
		s.endWatches()
	})
}

// rebuild starts afresh, at a version below all that have been used.
func (s *simulated) rebuild() {
	s.write(func() {
		s.highest = max(s.highest, s.rev)
		s.rebuilds++
		s.rev = firstRev - 10_000*s.rebuilds
		s.floor, s.log, s.objects = s.rev, nil, map[string]*corev1.ConfigMap{}
		s.endWatches()
	})
}

// passOldVersions makes a rebuilt source as far on as it ever was, as writes to other resources would.
func (s *simulated) passOldVersions() {
	s.write(func() { s.rev = max(s.rev, s.highest+1) })
}

func (s *simulated) cutWatches() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endWatches()
}

func (s *simulated) endWatches() {
	close(s.cut)
	s.cut = make(chan struct{})
}

func (s *simulated) sorted() (items []corev1.ConfigMap) {
	for _, name := range slices.Sorted(maps.Keys(s.objects)) {
		items = append(items, *s.objects[name])
	}
	return items
}

// contents describes each object, by name.
func (s *simulated) contents() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := map[string]string{}
	for name, obj := range s.objects {
		found[name] = describe(obj, obj.ResourceVersion)
	}
	return found
}

func describe(obj *corev1.ConfigMap, version string) string {
	return string(obj.UID) + " " + version + " " + strings.TrimSpace(obj.Data["value"])
}

func (s *simulated) list(opts metav1.ListOptions) (runtime.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	index, offset := len(s.snapshots), 0
	switch {
	case opts.Continue != "":
		if _, err := fmt.Sscan(opts.Continue, &index, &offset); err != nil {
			return nil, err
		}
		if s.tokensExpire || s.snapshots[index].rebuilds != s.rebuilds {
			return nil, apierrors.NewResourceExpired("the continue token is too old")
		}
	case revOf(opts.ResourceVersion) > s.rev:
		return nil, tooLarge(metav1.StatusCause{Type: metav1.CauseTypeResourceVersionTooLarge})
	case s.startsAtZero && s.writes == 0:
		return emptyList("0", ""), nil
	default:
		whole := corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: s.version(s.rev)}, Items: s.sorted()}
		s.snapshots = append(s.snapshots, snapshot{s.rebuilds, whole})
	}
	page, limit := s.snapshots[index].list, int(opts.Limit)
	if s.maxPage > 0 {
		limit = min(limit, s.maxPage)
	}
	page.Items = page.Items[offset:]
	if limit > 0 && limit < len(page.Items) && !s.ignoresLimit {
		page.Items, page.Continue = page.Items[:limit], fmt.Sprint(index, offset+limit)
	}
	return &page, nil
}

func tooLarge(causes ...metav1.StatusCause) *apierrors.StatusError {
	err := apierrors.NewTimeoutError("Too large resource version", 1)
	err.ErrStatus.Details.Causes = causes
	return err
}

func errorEvent(err *apierrors.StatusError) watch.Event {
	return watch.Event{Type: watch.Error, Object: &err.ErrStatus}
}

func (s *simulated) bookmark() watch.Event {
	return watch.Event{Type: watch.Bookmark, Object: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{ResourceVersion: s.version(s.rev)}}}
}

// firstEvents returns what a watch sends before any change, and the version after which it sends those. The caller holds mu.
func (s *simulated) firstEvents(opts metav1.ListOptions) (events []watch.Event, from int, err error) {
	from, initial := revOf(opts.ResourceVersion), opts.SendInitialEvents != nil
	switch {
	case initial && !s.watchList:
		return nil, 0, apierrors.NewBadRequest("sendInitialEvents is forbidden")
	case initial && from > s.rev:
		return nil, 0, tooLarge()
	case initial || from == 0:
		for _, obj := range s.sorted() {
			events = append(events, watch.Event{Type: watch.Added, Object: &obj})
		}
		if initial {
			end := s.bookmark()
			end.Object.(*corev1.ConfigMap).Annotations = map[string]string{metav1.InitialEventsAnnotationKey: "true"}
			events = append(events, end)
		}
		return events, s.rev, nil
	case from >= s.floor:
		return nil, from, nil
	}
	internal := apierrors.NewInternalError(errors.New("no such history"))
	switch s.whenStale {
	case goneResponse:
		return nil, 0, gone()
	case internalErrorResponse:
		return nil, 0, internal
	case internalErrorEvent:
		return []watch.Event{errorEvent(internal)}, from, nil
	case justCloses:
		return []watch.Event{{}}, from, nil
	default:
		return []watch.Event{errorEvent(apierrors.NewResourceExpired("too old resource version"))}, from, nil
	}
}

// gone is how Kubernetes said "expired" before 1.18.
func gone() *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: 410, Reason: metav1.StatusReasonGone}}
}

// eventsAfter returns the changes after a version, the version that they lead to, and a signal of the next.
func (s *simulated) eventsAfter(from int) (events []watch.Event, to int, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.log {
		if l.rev > from {
			events = append(events, l.event)
		}
	}
	if s.bookmarks && s.rev > from && len(events) == 0 {
		events = append(events, s.bookmark())
	}
	return events, max(from, s.rev), s.changed
}

// connection is one client's way to a simulated source.
type connection struct {
	*simulated
	// faultFor, if set, chooses the fault of each request.
	faultFor func(watching bool) fault

	hung int // how many of its watches hang; under mu

	gotTableAsLaterPage atomic.Bool
	watchesFromZero     atomic.Int64
}

// misleadsReflector reports whether the client has met one of two things that a reflector gets wrong. Its pager
// takes a Table for an empty last page, and between two watches from "0" it hears of no deletion.
func (c *connection) misleadsReflector() bool {
	return c.gotTableAsLaterPage.Load() || c.watchesFromZero.Load() > 1
}

func (c *connection) source() mirror.Source {
	return mirror.Source{Name: "east", ListerWatcher: c.listWatch()}
}

func (c *connection) listWatch() *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			f := c.begin(ctx, false)
			if _, isTable := f.list.(*unstructured.UnstructuredList); isTable && opts.Continue != "" {
				c.gotTableAsLaterPage.Store(true)
			}
			if f.err != nil || f.list != nil {
				return f.list, f.err
			}
			return c.list(opts)
		},
		WatchFuncWithContext: c.watch,
	}
}

// begin waits out a request's delay. Its connection does not outlive a restart of the source.
func (c *connection) begin(ctx context.Context, watching bool) (f fault) {
	c.mu.Lock()
	cut := c.cut
	c.mu.Unlock()
	if c.faultFor != nil {
		f = c.faultFor(watching)
	}
	if f.delay > 0 {
		select {
		case <-time.After(f.delay):
		case <-cut:
			f.err = errRefused
		case <-ctx.Done():
			f.err = ctx.Err()
		}
	}
	return f
}

func (c *connection) watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	f := c.begin(ctx, true)
	if f.err != nil {
		return nil, f.err
	}
	if opts.ResourceVersion == "0" {
		c.watchesFromZero.Add(1)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	first, from, err := c.firstEvents(opts)
	if err != nil {
		return nil, err
	}
	lasts := time.Duration(*opts.TimeoutSeconds) * time.Second
	if c.watchLasts > 0 {
		lasts = c.watchLasts
	}
	results := make(chan watch.Event)
	w := &simulatedWatch{ProxyWatcher: watch.NewProxyWatcher(results), via: c, fault: f, results: results, cut: c.cut, timeout: time.After(lasts)}
	go w.run(first, from)
	return w, nil
}

func (c *connection) hasHungWatch() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hung > 0
}

type simulatedWatch struct {
	*watch.ProxyWatcher
	via     *connection
	fault   fault
	sent    int
	results chan<- watch.Event
	cut     <-chan struct{}
	timeout <-chan time.Time
}

func (w *simulatedWatch) run(events []watch.Event, from int) {
	defer close(w.results)
	for ok := w.applyFault() && w.sendAll(events); ok; {
		var changed <-chan struct{}
		events, from, changed = w.via.eventsAfter(from)
		ok = w.sendAll(events) && w.await(changed)
	}
}

// sendAll reports whether the watch goes on. An event with no type closes it.
func (w *simulatedWatch) sendAll(events []watch.Event) bool {
	for _, event := range events {
		w.sent++
		if event.Type == "" || !w.send(event) || !w.applyFault() {
			return false
		}
	}
	return true
}

func (w *simulatedWatch) send(event watch.Event) bool {
	select {
	case <-w.cut:
		return false
	default:
	}
	select {
	case w.results <- event:
		return event.Type != watch.Error
	case <-w.StopChan():
		return false
	}
}

// applyFault reports whether the watch goes on.
func (w *simulatedWatch) applyFault() bool {
	f := w.fault
	if w.sent != f.after {
		return true
	}
	if f.extra.Type != "" && !w.send(f.extra) {
		return false
	}
	if f.hangs {
		w.countHung(1)
		defer w.countHung(-1)
		return w.await(nil)
	}
	return !f.closes
}

func (w *simulatedWatch) countHung(change int) {
	w.via.mu.Lock()
	defer w.via.mu.Unlock()
	w.via.hung += change
}

// await reports whether the signal came before the watch's end.
func (w *simulatedWatch) await(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	case <-w.cut:
	case <-w.timeout:
	case <-w.StopChan():
	}
	return false
}
