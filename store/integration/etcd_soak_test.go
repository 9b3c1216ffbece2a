package integration

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcd"
	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

// soakTimeout is the replicas' time-out. Faults last up to twice as long, so some end a call and some only delay it.
const soakTimeout = 2 * time.Second

// Three replicas record into the same series, and all follow the Events and
// ConfigMaps of one source, while etcd suffers. The seed decides the faults and the
// workload; how they interleave is up to the scheduler.
func TestCountsAndMirrorsAreExactAfterEtcdIsPausedKilledCompactedAndFilled(t *testing.T) {
	tier.SkipIfShort(t)
	t.Parallel()
	s := startSoak(t)
	stopWorkload := s.startWorkload()
	faults := map[string]func(lasting time.Duration){
		"pause": s.pauseAll, "cut off": s.cutOffOne, "kill": s.kill, "compact": s.compactPastOne, "fill": s.fill,
	}
	names := slices.Sorted(maps.Keys(faults))
	for end := time.Now().Add(tier.Pick(0, 0, 3*time.Minute)); ; { // each round has each fault once
		for _, i := range s.random.Perm(len(names)) {
			time.Sleep(s.upTo(tier.Pick(0, soakTimeout/4, soakTimeout)))
			lasting := s.upTo(tier.Pick(0, soakTimeout*3/2, 2*soakTimeout))
			t.Logf("%s for %v", names[i], lasting.Round(time.Millisecond))
			faults[names[i]](lasting)
		}
		if time.Now().After(end) {
			break
		}
	}
	stopWorkload()
	s.requireExact()
}

type etcdSoak struct {
	t        *testing.T
	seed     uint64
	random   *rand.Rand // of the faults
	cluster  *etcdCluster
	admin    *clientv3.Client
	source   kubernetes.Interface
	replicas []*soakReplica

	mu       sync.Mutex
	occurred map[string]int32 // by reason
}

type soakReplica struct {
	conns      *pausableConns
	events     *series.Events
	recorder   *series.Recorder
	archive    *mirror.Mirror[*corev1.Event]
	configMaps *mirror.Mirror[*corev1.ConfigMap]
}

func startSoak(t *testing.T) *etcdSoak {
	source, seed := fake.New(t).Config(), tier.Seed(t)
	s := &etcdSoak{t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), source: kubernetes.NewForConfigOrDie(source), occurred: map[string]int32{}}
	s.cluster = startEtcd(t, 1, func(c *embed.Config) { c.QuotaBackendBytes, c.UnsafeNoFsync = 16<<20, false })
	s.admin = s.cluster.client(t)
	for range 3 {
		s.replicas = append(s.replicas, s.openReplica(source))
	}
	return s
}

func (s *etcdSoak) openReplica(source *rest.Config) *soakReplica {
	client, conns := s.cluster.pausableClient(s.t)
	db := must(etcd.Open(s.t.Context(), etcd.Config{Client: client, Prefix: "/soak/", Timeout: soakTimeout}, noLogging, store.WithHistoryLimit(256<<10)))
	storetest.Cleanup(s.t, db)
	archive, events, err := mirror.NewEventArchive(db, series.Config{FlushInterval: 200 * time.Millisecond, FoldInterval: time.Second})
	require.NoError(s.t, err)
	configMaps := must(mirror.New(db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"}))
	east := mirror.Source{Name: "east", Config: source, Namespace: "default"}
	require.NoError(s.t, errors.Join(archive.Follow(east), configMaps.Follow(east)))
	return &soakReplica{conns, events, must(events.NewRecorder(prober)), archive, configMaps}
}

func (s *etcdSoak) upTo(longest time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(longest)))
}

func (s *etcdSoak) anyReplica() *soakReplica {
	return s.replicas[s.random.IntN(len(s.replicas))]
}

// The workload.

func (s *etcdSoak) startWorkload() (stop func()) {
	steps := []func(*rand.Rand){s.changeConfigMap, s.raiseSourceEvent()}
	for _, r := range s.replicas {
		steps = append(steps, func(random *rand.Rand) { s.record(r, random) })
	}
	ctx, cancel := context.WithCancel(s.t.Context())
	var workers sync.WaitGroup
	for i, step := range steps {
		workers.Go(func() {
			for random := rand.New(rand.NewPCG(s.seed, uint64(i+1))); ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
				step(random)
			}
		})
	}
	stop = func() { cancel(); workers.Wait() }
	s.t.Cleanup(stop)
	return stop
}

func (s *etcdSoak) count(reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.occurred[reason]++
}

// record reports a few series all the time, and many now and then, which so begin anew in the recorder.
func (s *etcdSoak) record(r *soakReplica, random *rand.Rand) {
	reason := fmt.Sprint("Recorded", random.IntN(4))
	if random.IntN(4) == 0 {
		reason = fmt.Sprint("Recorded", random.IntN(200))
	}
	for range 1 + random.IntN(20) {
		r.recorder.Eventf(probedPod, nil, "Warning", reason, "Probe", "")
		s.count(reason)
	}
	if random.IntN(20) == 0 {
		ctx, cancel := context.WithTimeout(s.t.Context(), 20*time.Millisecond)
		defer cancel()
		_ = r.recorder.Flush(ctx) // it may fail, and must lose nothing by that
	}
}

// raiseSourceEvent reports few series under many names, for the archive to fold.
func (s *etcdSoak) raiseSourceEvent() func(*rand.Rand) {
	counts := map[int]int32{}
	return func(random *rand.Rand) {
		i := random.IntN(len(counts) + 10) // so new names keep coming
		counts[i]++
		event := &corev1.Event{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("e", i)}, InvolvedObject: *probedPod, Reason: fmt.Sprint("Mirrored", i%5), Count: counts[i]}
		_, err := s.source.CoreV1().Events("default").Update(context.Background(), event, metav1.UpdateOptions{})
		assert.NoError(s.t, err)
		s.count(event.Reason)
	}
}

func (s *etcdSoak) changeConfigMap(random *rand.Rand) {
	ctx, client := context.Background(), s.source.CoreV1().ConfigMaps("default")
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("c", random.IntN(50))}, Data: map[string]string{"n": fmt.Sprint(random.Int())}}
	_, err := client.Create(ctx, configMap, metav1.CreateOptions{})
	switch {
	case !apierrors.IsAlreadyExists(err):
	case random.IntN(3) == 0:
		err = client.Delete(ctx, configMap.Name, metav1.DeleteOptions{})
	default:
		_, err = client.Update(ctx, configMap, metav1.UpdateOptions{})
	}
	assert.NoError(s.t, err)
}

// The faults. Each has been mended when it returns.

func (s *etcdSoak) pauseAll(lasting time.Duration) {
	for _, r := range s.replicas {
		defer r.conns.pause()()
	}
	time.Sleep(lasting)
}

// cutOffOne lets a replica's writes through, and keeps it from hearing of them.
func (s *etcdSoak) cutOffOne(lasting time.Duration) {
	defer s.anyReplica().conns.pauseReplies()()
	time.Sleep(lasting)
}

// kill stops etcd with requests under way, and starts it again from its files.
func (s *etcdSoak) kill(lasting time.Duration) {
	s.cluster.kill(0)
	time.Sleep(lasting)
	s.cluster.start(0)
	s.cluster.awaitReady()
}

func (s *etcdSoak) compactPastOne(lasting time.Duration) {
	defer s.anyReplica().conns.pause()()
	time.Sleep(lasting)
	s.compact()
}

func (s *etcdSoak) compact() {
	revision := must(s.admin.Get(s.t.Context(), "/filler")).Header.Revision
	if _, err := s.admin.Compact(s.t.Context(), revision, clientv3.WithCompactPhysical()); !errors.Is(err, rpctypes.ErrCompacted) {
		require.NoError(s.t, err)
	}
}

// fill raises etcd's alarm for space, and clears it as an operator would.
func (s *etcdSoak) fill(lasting time.Duration) {
	ctx, filler := s.t.Context(), strings.Repeat("x", 1<<20)
	var err error
	for err == nil {
		_, err = s.admin.Put(ctx, "/filler", filler)
	}
	require.ErrorIs(s.t, err, rpctypes.ErrNoSpace)
	time.Sleep(lasting)

	must(s.admin.Delete(ctx, "/filler"))
	s.compact()
	must(s.admin.Defragment(ctx, s.cluster.endpoints()[0]))
	must(s.admin.AlarmDisarm(ctx, &clientv3.AlarmMember{}))
}

// The outcome.

func (s *etcdSoak) requireExact() {
	ctx, inSource := s.t.Context(), map[string]string{}
	for _, c := range must(s.source.CoreV1().ConfigMaps("default").List(ctx, metav1.ListOptions{})).Items {
		inSource[c.Name] = fmt.Sprint(c.UID, c.ResourceVersion, c.Data)
	}
	for i, r := range s.replicas {
		require.EventuallyWithT(s.t, func(c *assert.CollectT) { assert.NoError(c, r.recorder.Flush(ctx)) }, patience, 100*time.Millisecond)
		require.Zero(s.t, r.events.Stats().Dropped, "replica %d", i)
	}
	var folded int64
	for i, r := range s.replicas {
		require.EventuallyWithT(s.t, func(c *assert.CollectT) {
			counts, err := countsByReason(ctx, r.events)
			require.NoError(c, err)
			assert.Equal(c, s.occurred, counts, "%+v", r.archive.Status())
			assert.Len(c, counts, int(r.events.Stats().Events), "each series is one Event")

			list, err := r.configMaps.Collection().List(ctx, "", metav1.ListOptions{})
			require.NoError(c, err)
			mirrored := map[string]string{}
			for _, m := range list.Items {
				origin := mirror.OriginOf(m)
				mirrored[origin.Name] = fmt.Sprint(m.UID, origin.ResourceVersion, m.Data)
			}
			assert.Equal(c, inSource, mirrored, "%+v", r.configMaps.Status())
		}, patience, 100*time.Millisecond, "replica %d, seed %d", i, s.seed)
		folded += r.events.Stats().Folded
	}
	var total int32
	for _, count := range s.occurred {
		total += count
	}
	s.t.Logf("%d occurrences in %d series, %d Events folded, %d ConfigMaps", total, len(s.occurred), folded, len(inSource))
}
