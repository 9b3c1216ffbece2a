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
// Three goroutines use it. The engine's committer appends (append.go, turns.go, quota.go),
// its compactor discards (discard.go), and the follower applies what etcd reports
// (follow.go, events.go). Only the follower adds records or gives the engine a group, this
// replica's own included. Readers wait for it in CatchUp.
//
// On etcd, at each of its revisions:
//   - every record above the head's floor, up to the head's revision, is present;
//   - a record is written once, with the head that covers it, and only if the head before was unchanged;
//   - a tombstone is deleted no earlier than the versions before it.
//
// The lock order is the engine's compactor, progress.mu, then the lock of Memory.
type sharedLog struct {
	*log.Memory // the records that this replica retains, so that history outlasts another replica's Discard

	config   Config
	reporter *tasks.Reporter
	readOnly bool
	loaded   *snapshot // until Load
	progress *progress
	quota    *quota
	warnings warnings

	ticketKey string // this replica's
	kept      keptTurn

	lifetime context.Context
	cancel   context.CancelFunc
	tasks    sync.WaitGroup
}

func newLog(config Config, loaded *snapshot, quota *quota, settings mvcc.Config) log.SharedLog {
	l := &sharedLog{
		Memory:    log.NewMemory(),
		config:    config,
		reporter:  settings.Reporter.With("prefix", config.Prefix),
		readOnly:  settings.ReadOnly,
		loaded:    loaded,
		progress:  newProgress(loaded),
		quota:     quota,
		ticketKey: config.Prefix + turnsDir + rand.Text(),
	}
	l.lifetime, l.cancel = context.WithCancel(context.Background())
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
	l.progress.locked(func() { known, seen = l.progress.head, l.progress.revision })
	latest, revision, err := l.config.readHead(ctx, &known)
	if err == nil && revision < seen {
		err = l.config.diverged()
	}
	if err != nil {
		return l.failIfDamaged(err)
	}
	return l.await(ctx, func(p *progress) bool { return p.head.Sequence >= latest.Sequence })
}

// awaitRevision returns once the follower has come to etcd's revision.
func (l *sharedLog) awaitRevision(revision int64) error {
	return l.await(l.lifetime, func(p *progress) bool { return p.revision >= revision })
}

// await waits for something that etcd is known to hold. So if nothing comes, the watch has stalled.
func (l *sharedLog) await(ctx context.Context, reached func(*progress) bool) error {
	for began := time.Now(); time.Since(began) < l.config.Timeout; l.progress.cancelStalledWatch() {
		briefly, cancel := context.WithTimeout(ctx, min(time.Second, l.config.Timeout))
		err := l.progress.await(briefly, reached)
		cancel()
		if err == nil || ctx.Err() != nil || l.Err() != nil {
			return err
		}
	}
	cause := errStalled
	l.progress.locked(func() { cause = cmp.Or(l.progress.lastWatchErr, cause) })
	return errs.Unavailable(fmt.Errorf("this replica has not caught up with etcd in %v: %w", l.config.Timeout, cause))
}

// Err reports only damage, which is permanent. An etcd that is out of reach may come back.
func (l *sharedLog) Err() error {
	return l.progress.err()
}

// failIfDamaged returns err, and stops the replica if err is permanent.
func (l *sharedLog) failIfDamaged(err error) error {
	permanent := errors.Is(err, errs.ErrDamaged) || errors.Is(err, errs.ErrNewerFormat)
	if permanent && l.progress.setDamage(err) {
		l.reporter.Error("the replica serves nothing new until it is reopened", err)
	}
	return err
}

func (l *sharedLog) Close() error {
	l.cancel()
	l.tasks.Wait()
	l.giveUpTurn()
	return nil
}
