package etcdserver_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/logbook/logbook/store/etcdserver"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

const modelKeys = 3

type verb int

const (
	list verb = iota
	put
	putIfUnchanged // it compares one key, and puts another or the same
	listIfUnchanged
	deleteOne
	deleteAll
)

type call struct {
	verb          verb
	key, compared int
	expect        int64
	value         string
}

type modelKey struct {
	value                      string
	created, modified, version int64
}

// world is the state of the model. Each answer has the whole of it, as read in the same transaction.
type world struct {
	head int64
	keys [modelKeys]modelKey
}

func (w world) after(c call) world {
	switch {
	case c.verb == put, c.verb == putIfUnchanged && w.keys[c.compared].modified == c.expect:
		w.head++
		key := &w.keys[c.key]
		if key.version == 0 {
			key.created = w.head
		}
		key.value, key.modified, key.version = c.value, w.head, key.version+1
	case c.verb == deleteOne, c.verb == deleteAll:
		for i := range w.keys {
			if w.keys[i].version != 0 && (i == c.key || c.verb == deleteAll) {
				w.head, w.keys[i] = w.head+1, modelKey{}
			}
		}
	}
	return w
}

var etcdModel = porcupine.NondeterministicModel{
	Init: func() []any { return []any{world{head: 1}} },
	Step: func(state, input, output any) []any {
		next := state.(world).after(input.(call))
		switch output {
		case nil: // the outcome is unknown
			return []any{state, next}
		case next:
			return []any{next}
		}
		return nil
	},
}

func (c call) send(ctx context.Context, client *clientv3.Client) (w world, _ error) {
	name := func(key int) string { return fmt.Sprint("/keys/", key) }
	txn, read := client.Txn(ctx), clientv3.OpGet("/keys/", clientv3.WithPrefix())
	switch c.verb {
	case list:
		txn.Then(read)
	case put:
		txn.Then(clientv3.OpPut(name(c.key), c.value), read)
	case putIfUnchanged:
		txn.If(clientv3.Compare(clientv3.ModRevision(name(c.compared)), "=", c.expect)).Then(clientv3.OpPut(name(c.key), c.value), read).Else(read)
	case listIfUnchanged:
		txn.If(clientv3.Compare(clientv3.ModRevision(name(c.compared)), "=", c.expect)).Then(read).Else(read)
	case deleteOne:
		txn.Then(clientv3.OpDelete(name(c.key)), read)
	case deleteAll:
		txn.Then(clientv3.OpDelete("/keys/", clientv3.WithPrefix()), read)
	}
	done, err := txn.Commit()
	if err != nil {
		return w, err
	}
	w.head = done.Header.Revision
	for _, kv := range done.Responses[len(done.Responses)-1].GetResponseRange().Kvs {
		w.keys[kv.Key[len(kv.Key)-1]-'0'] = modelKey{string(kv.Value), kv.CreateRevision, kv.ModRevision, kv.Version}
	}
	return w, nil
}

// runClient makes calls until more says to stop, and returns them.
func runClient(t *testing.T, id int, client *clientv3.Client, began time.Time, more func() bool) (history []porcupine.Operation) {
	random := rand.New(rand.NewPCG(tier.Seed(t), uint64(id)))
	var seen world
	for more() {
		c := call{
			verb: []verb{list, listIfUnchanged, put, put, putIfUnchanged, putIfUnchanged, putIfUnchanged, deleteOne, deleteAll}[random.IntN(9)],
			key:  random.IntN(modelKeys), compared: random.IntN(modelKeys), value: fmt.Sprint(id, "-", len(history)),
		}
		c.expect = seen.keys[c.compared].modified
		op := porcupine.Operation{ClientId: id, Input: c, Call: int64(time.Since(began)), Return: math.MaxInt64}
		if answer, err := c.send(t.Context(), client); err == nil {
			seen, op.Output, op.Return = answer, answer, int64(time.Since(began))
		}
		history = append(history, op)
	}
	return history
}

func TestCallsThroughEtcdsClientAreLinearizableAcrossRestarts(t *testing.T) {
	const clients, restarts = 6, 2
	callsPerLife := int64(tier.Pick(300, 2000, 10_000))
	dir, socket, began := t.TempDir(), newSocket(t), time.Now()
	var calls atomic.Int64
	histories := make([][]porcupine.Operation, clients)
	var running sync.WaitGroup
	for life := range int64(restarts + 1) {
		db := onDisk(t, dir)
		stop := serveAt(t, db, socket, etcdserver.Config{})
		for id := 0; life == 0 && id < clients; id++ {
			client := connect(t, socket)
			running.Go(func() {
				histories[id] = runClient(t, id, client, began, func() bool { return calls.Add(1) <= (restarts+1)*callsPerLife })
			})
		}
		require.Eventually(t, func() bool { return calls.Load() >= (life+1)*callsPerLife }, 5*patience, pollInterval)
		if life == restarts {
			running.Wait()
		}
		require.NoError(t, stop())
		require.NoError(t, db.Close())
	}

	history := slices.Concat(histories...)
	require.Equal(t, porcupine.Ok, porcupine.CheckOperationsTimeout(etcdModel.ToModel(), history, patience))

	// The check can fail: it finds a list that shows an earlier answer.
	answered := slices.DeleteFunc(slices.Clone(history), func(op porcupine.Operation) bool { return op.Output == nil })
	stale := porcupine.Operation{Input: call{verb: list}, Output: answered[0].Output, Call: int64(time.Since(began)), Return: int64(time.Since(began)) + 1}
	assert.Equal(t, porcupine.Illegal, porcupine.CheckOperationsTimeout(etcdModel.ToModel(), append(history, stale), patience))
}
