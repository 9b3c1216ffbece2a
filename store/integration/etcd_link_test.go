package integration

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// link stands between a replica and etcd.
type link struct {
	clientv3.KV
	clientv3.Watcher

	mu       sync.Mutex
	faults   []fault // for the next transactions, one each
	silenced func()  // nil unless the replica is deaf
	endWatch func()

	dropDeletions bool  // from the next events
	delivered     int64 // the revision of the last event that the replica has received
	maxPage       int   // the bytes above which a read times out; 0 for no limit
	largest       int   // the bytes of the largest read
}

// fault stands in for a commit, which it may call, at once or later.
type fault func(commit func() error) error

func interpose(client *clientv3.Client) *link {
	l := &link{KV: client.KV, Watcher: client.Watcher, endWatch: func() {}}
	client.KV, client.Watcher = l, l
	return l
}

func (l *link) inject(faults ...fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults = faults
}

func (l *link) Txn(ctx context.Context) clientv3.Txn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.faults) == 0 {
		return l.KV.Txn(ctx)
	}
	txn := &faultyTxn{l.KV.Txn(context.WithoutCancel(ctx)), l.faults[0]}
	l.faults = l.faults[1:]
	return txn
}

type faultyTxn struct {
	clientv3.Txn
	fault fault
}

func (t *faultyTxn) If(when ...clientv3.Cmp) clientv3.Txn { t.Txn.If(when...); return t }
func (t *faultyTxn) Then(ops ...clientv3.Op) clientv3.Txn { t.Txn.Then(ops...); return t }
func (t *faultyTxn) Else(ops ...clientv3.Op) clientv3.Txn { t.Txn.Else(ops...); return t }

func (t *faultyTxn) Commit() (*clientv3.TxnResponse, error) {
	var response atomic.Pointer[clientv3.TxnResponse]
	err := t.fault(func() error {
		done, err := t.Txn.Commit()
		response.Store(done)
		return err
	})
	return response.Load(), err
}

// deafen ends the replica's watch, and returns once it has begun one that never says
// anything, as on a dead connection. After hear, it is for the replica to notice that.
func (l *link) deafen() {
	silenced := make(chan struct{})
	l.mu.Lock()
	l.silenced = sync.OnceFunc(func() { close(silenced) })
	l.endWatch()
	l.mu.Unlock()
	<-silenced
}

func (l *link) hear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.silenced = nil
}

// reconnect is hear, for a connection that is seen to break.
func (l *link) reconnect() {
	l.locked(func() {
		l.silenced = nil
		l.endWatch()
	})
}

func (l *link) Watch(ctx context.Context, key string, options ...clientv3.OpOption) clientv3.WatchChan {
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx, l.endWatch = context.WithCancel(ctx)
	if l.silenced == nil {
		return l.relay(ctx, l.Watcher.Watch(ctx, key, options...))
	}
	l.silenced()
	silent := make(chan clientv3.WatchResponse)
	context.AfterFunc(ctx, func() { close(silent) })
	return silent
}

func (l *link) relay(ctx context.Context, in clientv3.WatchChan) clientv3.WatchChan {
	out := make(chan clientv3.WatchResponse)
	go func() {
		defer close(out)
		for response := range in {
			l.locked(func() {
				if l.dropDeletions && len(response.Events) > 0 {
					first := response.Events[0].Kv.ModRevision
					response.Events = slices.DeleteFunc(response.Events, func(e *clientv3.Event) bool {
						return e.Type == clientv3.EventTypeDelete && e.Kv.ModRevision == first
					})
					l.dropDeletions = false
				}
			})
			select {
			case out <- response:
			case <-ctx.Done():
				return
			}
			if n := len(response.Events); n > 0 {
				l.locked(func() { l.delivered = response.Events[n-1].Kv.ModRevision })
			}
		}
	}()
	return out
}

func (l *link) locked(use func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	use()
}

// dropNextDeletions leaves the deletions of the next revision out of the watch.
func (l *link) dropNextDeletions() {
	l.locked(func() { l.dropDeletions = true })
}

func (l *link) awaitDelivered(t *testing.T, revision int64) {
	require.Eventually(t, func() (done bool) {
		l.locked(func() { done = l.delivered >= revision })
		return done
	}, patience, time.Millisecond)
}

func (l *link) Get(ctx context.Context, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	got, err := l.KV.Get(ctx, key, options...)
	if err != nil {
		return nil, err
	}
	bytes := 0
	for _, kv := range got.Kvs {
		bytes += len(kv.Key) + len(kv.Value)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.largest = max(l.largest, bytes)
	if l.maxPage > 0 && bytes > l.maxPage {
		return nil, context.DeadlineExceeded
	}
	return got, nil
}

// timeOutAbove makes larger reads fail as they would on a slow network, without the wait.
func (l *link) timeOutAbove(bytes int) {
	l.locked(func() { l.maxPage = bytes })
}

func (l *link) largestPage() (bytes int) {
	l.locked(func() { bytes = l.largest })
	return bytes
}
