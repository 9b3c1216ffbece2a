package integration

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcd"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/series"
)

// pausableConns are one client's connections to etcd. While a direction is paused
// its bytes are held back, to arrive late, as with a process that is stopped and continued.
type pausableConns struct {
	requests, replies sync.RWMutex // locked while paused
}

func (p *pausableConns) pause() (resume func()) {
	p.requests.Lock()
	p.replies.Lock()
	return sync.OnceFunc(func() { p.requests.Unlock(); p.replies.Unlock() })
}

func (p *pausableConns) pauseReplies() (resume func()) {
	p.replies.Lock()
	return sync.OnceFunc(p.replies.Unlock)
}

type pausableWriter struct {
	io.Writer
	pause *sync.RWMutex
}

func (w pausableWriter) Write(data []byte) (int, error) {
	w.pause.RLock()
	w.pause.RUnlock() //nolint:staticcheck // it only waits for the end of a pause
	return w.Writer.Write(data)
}

// pausableClient returns a client that reaches the first member through a proxy.
func (c *etcdCluster) pausableClient(t *testing.T) (*clientv3.Client, *pausableConns) {
	conns, listener := &pausableConns{}, must(net.Listen("tcp", freeAddress()))
	var proxy sync.WaitGroup
	forward := func(to, from net.Conn, pause *sync.RWMutex) {
		_, _ = io.Copy(pausableWriter{to, pause}, from)
		_, _ = to.Close(), from.Close()
	}
	proxy.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", c.configs[0].ListenClientUrls[0].Host)
			if err != nil {
				_ = client.Close()
				continue
			}
			proxy.Go(func() { forward(server, client, &conns.requests) })
			proxy.Go(func() { forward(client, server, &conns.replies) })
		}
	})
	client := must(clientv3.New(clientv3.Config{Endpoints: []string{listener.Addr().String()}, Logger: zap.NewNop()}))
	t.Cleanup(func() {
		_, _ = client.Close(), listener.Close()
		proxy.Wait()
	})
	return client, conns
}

var (
	probedPod = &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: "default", Name: "web"}
	prober    = series.Reporter{Controller: "example.com/prober", Instance: "one"}
	noLogging = store.WithLogger(slog.New(slog.DiscardHandler))
)

// recordingReplica is a replica with a recorder, whose interval is longer than any test.
type recordingReplica struct {
	*link
	*pausableConns
	*series.Recorder
	t      *testing.T
	events *series.Events

	reported int32 // occurrences of the first series
}

func (c *etcdCluster) recordingReplica(t *testing.T, timeout time.Duration) *recordingReplica {
	client, conns := c.pausableClient(t)
	r := &recordingReplica{link: interpose(client), pausableConns: conns, t: t}
	db := must(etcd.Open(t.Context(), etcd.Config{Client: client, Prefix: "/" + t.Name() + "/", Timeout: timeout}, noLogging))
	storetest.Cleanup(t, db)
	r.events = must(series.New(db, series.Config{FlushInterval: time.Hour}))
	r.Recorder = must(r.events.NewRecorder(prober))
	return r
}

func (r *recordingReplica) report(reasons, times int) {
	r.reported += int32(times)
	for i := range reasons * times {
		r.Eventf(probedPod, nil, "Warning", fmt.Sprint("R", i%reasons), "Probe", "")
	}
}

func countsByReason(ctx context.Context, events *series.Events) (map[string]int32, error) {
	timeline, err := events.Timeline(ctx, series.Query{})
	counts := map[string]int32{}
	for _, event := range timeline {
		counts[event.Reason] += series.Count(event)
	}
	return counts, err
}

// requireCounts flushes, and checks that each of so many series has the count.
func (r *recordingReplica) requireCounts(reasons int, count int32) {
	r.t.Helper()
	require.Eventually(r.t, func() bool { return r.Flush(r.t.Context()) == nil }, patience, 10*time.Millisecond)
	counts := slices.Collect(maps.Values(must(countsByReason(r.t.Context(), r.events))))
	require.Equal(r.t, slices.Repeat([]int32{count}, reasons), counts)
	require.Zero(r.t, r.events.Stats().Dropped)
}

func returnsWithin(t *testing.T, limit time.Duration, call func() error) (err error) {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- call() }()
	select {
	case err = <-result:
	case <-time.After(limit):
		require.FailNow(t, "the call is still waiting for etcd")
	}
	return err
}

func TestAPausedEtcdStopsNeitherEventfNorAFlushWithADeadline(t *testing.T) {
	t.Parallel()
	// No call to etcd gives up during this test, so whatever returns did not wait for one.
	r := startEtcd(t, 1).recordingReplica(t, time.Hour)
	r.report(2, 2)
	r.requireCounts(2, 2)
	resume := r.pause()
	defer resume()

	err := returnsWithin(t, patience/4, func() error {
		r.report(4, 250)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		return r.Flush(ctx)
	})
	require.ErrorIs(t, err, context.DeadlineExceeded)

	resume()
	require.NoError(t, r.Flush(t.Context()))
	assert.Equal(t, map[string]int32{"R0": 252, "R1": 252, "R2": 250, "R3": 250}, must(countsByReason(t.Context(), r.events)))
}

func TestFlushAndCloseGiveUpOnAPausedEtcdAfterOneTimeOut(t *testing.T) {
	tier.SkipIfShort(t)
	t.Parallel()
	const timeout, reasons = 2 * time.Second, 64
	r := startEtcd(t, 1).recordingReplica(t, timeout)
	r.report(reasons, 3)
	// Package series checks the exact times. Here, a time-out for each series would exhaust the wait.
	whilePaused := func(call func() error) error {
		defer r.pause()()
		return returnsWithin(t, reasons*timeout/4, call)
	}
	require.ErrorContains(t, whilePaused(func() error { return r.Flush(t.Context()) }), "etcd did not serve the call")
	r.requireCounts(reasons, 3)

	r.report(reasons, 1)
	require.ErrorContains(t, whilePaused(r.Close), "occurrences were dropped")
	assert.EqualValues(t, reasons, r.events.Stats().Dropped)
}

// flushInDoubt holds back every transaction until the next inject, and returns a function that sends the first.
func (r *recordingReplica) flushInDoubt() (land func()) {
	first := make(chan func() error, 1)
	r.inject(slices.Repeat([]fault{func(commit func() error) error {
		select {
		case first <- commit:
		default:
		}
		return rpctypes.ErrTimeout
	}}, 10_000)...)
	require.ErrorIs(r.t, r.Flush(r.t.Context()), store.ErrUnknownOutcome)
	commit := <-first
	return func() { assert.NoError(r.t, commit()) }
}

func TestARecordersWriteOfUnknownOutcomeCountsOnce(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, 1)
	for name, next := range map[string]func(r, other *recordingReplica, land func()){
		"it is lost":                      func(r, _ *recordingReplica, _ func()) { r.inject() },
		"it lands":                        func(r, _ *recordingReplica, land func()) { land(); r.inject() },
		"it lands as it is cancelled":     func(r, _ *recordingReplica, land func()) { r.inject(fault(lostRequest).then(land)) },
		"it arrives after the next":       func(r, _ *recordingReplica, land func()) { r.inject(); r.requireCounts(3, 5); land() },
		"it lands and another counts on":  func(r, o *recordingReplica, land func()) { land(); o.report(3, 1); r.inject() },
		"another counts first":            func(r, o *recordingReplica, land func()) { o.report(3, 1); land(); r.inject() },
		"its cancellation lands late too": func(r, _ *recordingReplica, land func()) { r.flushInDoubt()(); land(); r.inject() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, other := cluster.recordingReplica(t, 2*time.Second), cluster.recordingReplica(t, patience)
			r.report(3, 2)
			r.requireCounts(3, 2)
			r.report(3, 3)
			next(r, other, r.flushInDoubt())
			require.NoError(t, other.Close())
			r.report(3, 1)
			r.requireCounts(3, r.reported+other.reported)
		})
	}
}
