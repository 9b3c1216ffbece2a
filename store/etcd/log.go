package etcd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/problem"
	"github.com/logbook/logbook/store/internal/record"
)

// log implements engine.SharedLog.
//
// It serves history from memory, so a replica that is behind never finds that
// another has discarded what it still needs.
type log struct {
	*engine.MemoryLog // the records that this replica retains

	config Config
	logger *slog.Logger
	loaded *snapshot // until Load
	view   *view

	ticketKey string       // this replica's
	kept      atomic.Int64 // the ticket that outlasts an append, or 0

	lifetime context.Context
	end      context.CancelFunc
	tasks    sync.WaitGroup
}

func newLog(config Config, loaded *snapshot, logger *slog.Logger) engine.SharedLog {
	l := &log{
		MemoryLog: engine.NewMemoryLog(),
		config:    config,
		logger:    logger,
		loaded:    loaded,
		view:      newView(loaded),
		ticketKey: config.Prefix + turnsDir + rand.Text(),
	}
	l.lifetime, l.end = context.WithCancel(context.Background())
	return l
}

func (l *log) Load(visit record.Visitor) (record.State, error) {
	contents := &l.loaded.contents
	l.loaded = nil
	contents.Visit(visit)
	return contents.State, l.MemoryLog.Append(contents)
}

func (l *log) Capacity() engine.Capacity {
	return l.config.capacity()
}

func (l *log) CatchUp(ctx context.Context) error {
	if err := l.Err(); err != nil {
		return err
	}
	known := l.view.currentHead()
	latest, _, err := l.config.readHead(ctx, &known)
	if err != nil {
		return l.failIfDamaged(err)
	}
	return l.await(ctx, func(v *view) bool { return v.head.Sequence >= latest.Sequence })
}

// reach returns once the follower has come to etcd's revision.
func (l *log) reach(revision int64) error {
	return l.await(l.lifetime, func(v *view) bool { return v.revision >= revision })
}

// await waits for something that etcd is known to hold. So if nothing comes, the watch has stalled.
func (l *log) await(ctx context.Context, reached func(*view) bool) error {
	for began := time.Now(); time.Since(began) < l.config.Timeout; l.view.endStalledWatch() {
		moment, cancel := context.WithTimeout(ctx, min(time.Second, l.config.Timeout))
		err := l.view.await(moment, reached)
		cancel()
		if err == nil || ctx.Err() != nil || l.Err() != nil {
			return err
		}
	}
	return problem.Unavailable(fmt.Errorf("this replica has not caught up with etcd in %v", l.config.Timeout))
}

// Err is for damage, which lasts. An etcd that is out of reach may come back.
func (l *log) Err() error {
	return l.view.err()
}

func (l *log) failIfDamaged(err error) error {
	if lasts := errors.Is(err, problem.ErrDamaged) || errors.Is(err, problem.ErrNewerFormat); lasts && l.view.fail(err) {
		l.logger.Error("the replica serves nothing new until it is reopened", "prefix", l.config.Prefix, "error", err)
	}
	return err
}

func (l *log) Close() error {
	l.end()
	l.tasks.Wait()
	l.giveUpTurn()
	return nil
}
