package integration

import (
	"context"
	"sync"
	"sync/atomic"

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

func (l *link) Watch(ctx context.Context, key string, options ...clientv3.OpOption) clientv3.WatchChan {
	l.mu.Lock()
	defer l.mu.Unlock()
	if ctx, l.endWatch = context.WithCancel(ctx); l.silenced == nil {
		return l.Watcher.Watch(ctx, key, options...)
	}
	l.silenced()
	silent := make(chan clientv3.WatchResponse)
	context.AfterFunc(ctx, func() { close(silent) })
	return silent
}
