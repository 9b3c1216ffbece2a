package etcd

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/base/tasks"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// sharedLog implements log.SharedLog.
//
// It serves history from memory, so a replica that is behind never finds that
// another has discarded what it still needs.
type sharedLog struct {
	*log.Memory // the records that this replica retains

	config   Config
	reporter *tasks.Reporter
	readOnly bool
	loaded   *snapshot // until Load
	view     *view

	ticketKey string // this replica's
	kept      keptTurn

	lifetime context.Context
	end      context.CancelFunc
	tasks    sync.WaitGroup
}

func newLog(config Config, loaded *snapshot, settings mvcc.Config) log.SharedLog {
	l := &sharedLog{
		Memory:    log.NewMemory(),
		config:    config,
		reporter:  settings.Reporter,
		readOnly:  settings.ReadOnly,
		loaded:    loaded,
		view:      newView(loaded),
		ticketKey: config.Prefix + turnsDir + rand.Text(),
	}
	l.lifetime, l.end = context.WithCancel(context.Background())
	return l
}

func (l *sharedLog) Load(visit record.Visitor) (record.State, error) {
	contents := &l.loaded.contents
	l.loaded = nil
	contents.Visit(visit)
	return contents.State, l.Memory.Append(contents)
}

func (l *sharedLog) Capacity() log.Capacity {
	return l.config.capacity()
}

func (l *sharedLog) CatchUp(ctx context.Context) error {
	if err := l.Err(); err != nil {
		return err
	}
	var known head
	var seen int64
	l.view.locked(func() { known, seen = l.view.head, l.view.revision })
	latest, revision, err := l.config.readHead(ctx, &known)
	if err == nil && revision < seen {
		err = l.config.diverged()
	}
	if err != nil {
		return l.failIfDamaged(err)
	}
	return l.await(ctx, func(v *view) bool { return v.head.Sequence >= latest.Sequence })
}

// reach returns once the follower has come to etcd's revision.
func (l *sharedLog) reach(revision int64) error {
	return l.await(l.lifetime, func(v *view) bool { return v.revision >= revision })
}

// await waits for something that etcd is known to hold. So if nothing comes, the watch has stalled.
func (l *sharedLog) await(ctx context.Context, reached func(*view) bool) error {
	for began := time.Now(); time.Since(began) < l.config.Timeout; l.view.endStalledWatch() {
		moment, cancel := context.WithTimeout(ctx, min(time.Second, l.config.Timeout))
		err := l.view.await(moment, reached)
		cancel()
		if err == nil || ctx.Err() != nil || l.Err() != nil {
			return err
		}
	}
	cause := errors.New("its watch is slow or silent")
	l.view.locked(func() { cause = cmp.Or(l.view.hitch, cause) })
	return errs.Unavailable(fmt.Errorf("this replica has not caught up with etcd in %v: %w", l.config.Timeout, cause))
}

// Err is for damage, which lasts. An etcd that is out of reach may come back.
func (l *sharedLog) Err() error {
	return l.view.err()
}

func (l *sharedLog) failIfDamaged(err error) error {
	if lasts := errors.Is(err, errs.ErrDamaged) || errors.Is(err, errs.ErrNewerFormat); lasts && l.view.fail(err) {
		l.reporter.Error("the replica serves nothing new until it is reopened", err, "prefix", l.config.Prefix)
	}
	return err
}

func (l *sharedLog) Close() error {
	l.end()
	l.tasks.Wait()
	l.giveUpTurn()
	return nil
}
