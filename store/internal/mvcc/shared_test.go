package mvcc_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// laggingLog is a shared log on which the engine sees another replica's group only once it catches up.
type laggingLog struct {
	log.Log
	follower log.Follower
	unseen   *record.Group
}

var _ log.SharedLog = (*laggingLog)(nil)

func (l *laggingLog) Follow(follower log.Follower) { l.follower = follower }
func (l *laggingLog) AwaitTurn() error             { return nil }
func (l *laggingLog) KeepTurn()                    {}
func (l *laggingLog) CheckRoom(_, _ int) error     { return nil }
func (l *laggingLog) Capacity() log.Capacity       { return log.Capacity{} }

func (l *laggingLog) Append(g *record.Group) error {
	err := l.Log.Append(g)
	l.follower.Apply(g)
	return err
}

func (l *laggingLog) CatchUp(context.Context) error {
	unseen := l.unseen
	if unseen == nil {
		return nil
	}
	l.unseen = nil
	return l.Append(unseen)
}

func startShared(t *testing.T, shared *laggingLog, config mvcc.Config) *mvcc.Engine {
	t.Helper()
	shared.Log = log.NewMemory()
	e, err := mvcc.Open(shared, config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })
	return e
}

func TestAWriteGetsTheRoomThatAnotherReplicaHasMade(t *testing.T) {
	config, shared := mvcc.DefaultConfig(), &laggingLog{}
	config.SizeLimit = 10
	e := startShared(t, shared, config)
	rev, err := e.Commit(t.Context(), put("a", 0))
	require.NoError(t, err)

	deleted := e.State()
	deleted.Seq, deleted.Head = deleted.Seq+1, rev+1
	shared.unseen = &record.Group{State: deleted, Records: []*record.Record{{Rev: rev + 1, PrevRev: rev, Key: "a", Deleted: true}}}
	_, err = e.Commit(t.Context(), put("b", 0))
	assert.NoError(t, err)
}
