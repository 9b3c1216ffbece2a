package mirror_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/mirror"
)

// A mirror and client-go's reflector follow one source, which misbehaves at
// random. Whenever the mirror's status says that all is well, it must equal the
// source. In the end it must do so in every trial, and the reflector in each that
// has nothing it is known to miss, which shows that the source is a fair one.
//
// A seed fixes the source's traits, its changes and the order of each client's
// faults, but not the jitter of the clients' pauses.
func TestTheMirrorConvergesWhereverAReflectorDoes(t *testing.T) {
	seeds, first, reflectorWrong := tier.Pick[uint64](25, 150, 10_000), tier.Seed(t), 0
	for seed := first; seed < first+seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				trial := newTrial(t, seed)
				for range 60 {
					trial.step()
				}
				if !trial.finish() {
					reflectorWrong++
				}
			})
		})
	}
	t.Logf("the reflector did not converge for %d of %d seeds", reflectorWrong, seeds)
}

var errRefused = &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}

// These are the failures that reflector.go tells apart, and a few that it does not.
var (
	statusErrors = []*apierrors.StatusError{
		apierrors.NewTooManyRequests("slow down", 1),
		apierrors.NewInternalError(errors.New("etcdserver: no leader")),
		apierrors.NewServiceUnavailable("shutting down"),
		apierrors.NewUnauthorized("the token has expired"),
		apierrors.NewResourceExpired("too old resource version"),
		gone(),
		tooLarge(metav1.StatusCause{Type: metav1.CauseTypeResourceVersionTooLarge}),
		tooLarge(metav1.StatusCause{Message: "Too large resource version"}),
		tooLarge(),
	}
	connectionErrors = []error{errRefused, io.EOF, io.ErrUnexpectedEOF, context.DeadlineExceeded}

	table    = map[string]any{"apiVersion": "meta.k8s.io/v1", "kind": "Table", "metadata": map[string]any{"resourceVersion": "1"}}
	badLists = []runtime.Object{&unstructured.UnstructuredList{Object: table}, &metav1.Status{}, &corev1.Pod{}}

	badEvents = []watch.Event{
		{Type: watch.Added, Object: &corev1.Pod{}},
		{Type: watch.Added, Object: &unstructured.Unstructured{Object: table}},
		{Type: watch.Modified, Object: &metav1.Status{}},
		{Type: watch.Deleted},
		{Type: watch.Error, Object: &corev1.Pod{}},
		{Type: "RENAMED", Object: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "1"}}},
	}
)

func oneOf[T any](random *rand.Rand, choices ...T) T {
	return choices[random.IntN(len(choices))]
}

func randomTraits(random *rand.Rand) traits {
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	return traits{
		opaque: oneIn(3), maxPage: oneOf(random, 0, 3), ignoresLimit: oneIn(6), tokensExpire: oneIn(4),
		bookmarks: oneIn(2), watchList: oneIn(2), startsAtZero: oneIn(4),
		watchLasts: oneOf(random, 0, time.Minute), whenStale: staleAnswer(random.IntN(int(staleAnswers))),
	}
}

func randomFault(random *rand.Rand, watching bool) fault {
	after := random.IntN(6)
	switch n := random.IntN(20); {
	case n == 0:
		return fault{err: oneOf(random, statusErrors...)}
	case n == 1:
		return fault{err: oneOf(random, connectionErrors...)}
	case n == 2:
		return fault{delay: oneOf(random, time.Second, 15*time.Second)}
	case n == 3 && !watching:
		return fault{list: oneOf(random, badLists...)}
	case n < 6:
		return fault{after: after, closes: true}
	case n < 8:
		return fault{after: after, hangs: true}
	case n < 10:
		return fault{after: after, extra: errorEvent(oneOf(random, statusErrors...))}
	case n < 12:
		return fault{after: after, extra: oneOf(random, badEvents...)}
	}
	return fault{}
}

// trial is the run of one seed.
type trial struct {
	t      *testing.T
	random *rand.Rand
	steps  int

	source *simulated
	// harsh allows what a reflector can miss: changes that share a version, and a rebuilt source.
	harsh  bool
	calm   atomic.Bool           // no more faults, but for the source's traits
	outage atomic.Pointer[error] // fails every request

	db      *store.DB
	archive bool
	via     *connection
	mirror  *mirror.Mirror[*corev1.ConfigMap]

	reflectorVia *connection
	reflected    cache.Store
}

func newTrial(t *testing.T, seed uint64) *trial {
	random := rand.New(rand.NewPCG(seed, 0))
	tr := &trial{
		t: t, random: random, source: newSimulated(randomTraits(random)), harsh: random.IntN(2) == 0,
		db: openDB(t), archive: random.IntN(3) == 0, reflected: cache.NewStore(cache.MetaNamespaceKeyFunc),
	}
	tr.via = tr.connect(seed)
	chooseFault := tr.via.faultFor
	tr.via.faultFor = func(watching bool) fault {
		if watching { // the mirror has had its chance to see that a rebuilt source is behind
			tr.passOldVersions()
		}
		return chooseFault(watching)
	}
	if tr.archive {
		tr.mirror = newArchive(t, tr.db, mirror.Retention{})
	} else {
		tr.mirror = newMirror(t, tr.db)
	}
	require.NoError(t, tr.mirror.Follow(tr.via.source()))

	tr.reflectorVia = tr.connect(seed)
	reflector := cache.NewReflectorWithOptions(tr.reflectorVia.listWatch(), &corev1.ConfigMap{}, tr.reflected, cache.ReflectorOptions{Name: "reference"})
	var running sync.WaitGroup
	running.Go(func() { reflector.RunWithContext(t.Context()) })
	t.Cleanup(running.Wait)
	synctest.Wait()
	return tr
}

func (tr *trial) passOldVersions() {
	tr.source.mu.Lock()
	behind := tr.source.rev <= tr.source.highest
	tr.source.mu.Unlock()
	if behind {
		tr.source.passOldVersions()
	}
}

// connect gives each client of a seed the same sequence of faults.
func (tr *trial) connect(seed uint64) *connection {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 1))
	return &connection{simulated: tr.source, faultFor: func(watching bool) fault {
		if tr.calm.Load() {
			return fault{}
		}
		if err := tr.outage.Load(); err != nil {
			return fault{err: *err}
		}
		mu.Lock()
		defer mu.Unlock()
		return randomFault(random, watching)
	}}
}

func (tr *trial) names(count int) (names []string) {
	for _, n := range tr.random.Perm(12)[:count] {
		names = append(names, fmt.Sprint("n", n))
	}
	return names
}

// value returns each value once, and in rising order.
func (tr *trial) value() string {
	tr.steps++
	return fmt.Sprintf("%06d", tr.steps)
}

func (tr *trial) step() {
	switch n := tr.random.IntN(40); {
	case n < 2 && tr.harsh:
		tr.source.delete(tr.names(8)...)
	case n == 2 && tr.harsh:
		tr.source.rebuild()
	case n == 3:
		tr.source.deleteCorrupt(tr.names(1)[0])
	case n < 6:
		tr.source.compact()
	case n == 6:
		tr.source.cutWatches()
	case n == 7:
		tr.outage.Store(new(oneOf[error](tr.random, errRefused, io.EOF, statusErrors[0], statusErrors[2])))
		tr.source.cutWatches()
	case n < 12:
		tr.outage.Store(nil)
	case n < 14:
		tr.mirror.Unfollow("east")
		synctest.Wait()
		tr.source.set(tr.value(), tr.names(1)...)
		require.NoError(tr.t, tr.mirror.Follow(tr.via.source()))
	case n < 22:
		time.Sleep(oneOf(tr.random, 200*time.Millisecond, 2*time.Second, 10*time.Second, 45*time.Second))
	case n < 25:
		tr.source.delete(tr.names(1)...)
	default:
		tr.source.set(tr.value(), tr.names(1)...)
	}
	synctest.Wait()
	if isWell(statusOf(tr.t, tr.mirror, "east")) && !tr.via.hasHungWatch() {
		require.Equal(tr.t, tr.source.contents(), contents(tr.t, tr.mirror), "the status says that all is well; %+v", tr.source.traits)
	}
}

// finish lets the faults end, and reports whether the reflector converged.
func (tr *trial) finish() bool {
	tr.calm.Store(true)
	tr.source.set(tr.value(), "last")
	want := tr.source.contents()
	for range 30 { // a watch that hangs takes up to ten minutes to end
		pass(time.Minute)
		if maps.Equal(want, tr.reflectedContents()) && maps.Equal(want, contents(tr.t, tr.mirror)) && isWell(statusOf(tr.t, tr.mirror, "east")) {
			break
		}
	}
	status := statusOf(tr.t, tr.mirror, "east")
	assert.Equal(tr.t, want, contents(tr.t, tr.mirror), "the mirror; %+v, %+v", status, tr.source.traits)
	assert.NoError(tr.t, status.Err)
	if !tr.archive {
		requireOnlyForward(tr.t, tr.mirror)
	}
	if !tr.harsh && !tr.reflectorVia.misleadsReflector() {
		assert.Equal(tr.t, want, tr.reflectedContents(), "the reflector; %+v", tr.source.traits)
	}
	return maps.Equal(want, tr.reflectedContents())
}

func (tr *trial) reflectedContents() map[string]string {
	found := map[string]string{}
	for _, item := range tr.reflected.List() {
		obj := item.(*corev1.ConfigMap)
		found[obj.Name] = describe(obj, obj.ResourceVersion)
	}
	return found
}

func isWell(status mirror.Status) bool {
	return status.State == mirror.Watching && status.Err == nil
}

// contents describes each object that is not marked as deleted, as simulated.contents does.
func contents(t *testing.T, m *mirror.Mirror[*corev1.ConfigMap]) map[string]string {
	t.Helper()
	found := map[string]string{}
	for _, obj := range all(t, m, metav1.ListOptions{LabelSelector: live}) {
		origin := mirror.OriginOf(obj)
		require.NotContains(t, found, origin.Name)
		found[origin.Name] = describe(obj, origin.ResourceVersion)
	}
	return found
}
