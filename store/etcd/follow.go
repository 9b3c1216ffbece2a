package etcd

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/metadata"

	"github.com/logbook/logbook/store/internal/log"
)

// Why a watch ends, beside etcd's own errors.
var (
	errStalled       = errors.New("the watch of etcd is slow or silent")
	errWatchClosed   = errors.New("etcd or its client has closed the watch")
	errLostDeletions = errors.New("etcd has compacted deletions that the watch had yet to report")
)

func (l *sharedLog) Follow(follower log.Follower) {
	const minPause, maxPause = 50 * time.Millisecond, time.Second
	l.tasks.Go(func() {
		pause := minPause
		for l.Err() == nil {
			before := l.progress.currentRevision()
			l.followOnce(follower)
			pause = min(2*pause, maxPause)
			if l.progress.currentRevision() > before {
				pause = minPause
			}
			if !sleep(l.lifetime, pause) {
				return
			}
		}
	})
}

// followOnce watches until that fails, and then reloads if another watch would not help.
func (l *sharedLog) followOnce(follower log.Follower) {
	err := l.watch(follower)
	if !l.needsReload(err) {
		l.noteFailure("the replica has lost its watch of etcd, and starts another", err)
		return
	}
	l.noteFailure("the replica cannot catch up by watching etcd, and reloads", err)
	if err := l.reload(follower); err != nil {
		l.noteFailure("the replica could not reload from etcd; it will be retried", err)
	}
}

func (l *sharedLog) needsReload(watchErr error) bool {
	// The first stall may be a dead connection. After that it is likely a backlog, of which a
	// watch delivers nothing until it has a thousand transactions whole. A reload is paged.
	const maxStalls = 2
	var stalls int
	l.progress.locked(func() { stalls = l.progress.stalls })
	return errors.Is(watchErr, errStalled) && stalls >= maxStalls ||
		errors.Is(watchErr, rpctypes.ErrCompacted) || errors.Is(watchErr, errLostDeletions) || isOverMessageLimit(watchErr)
}

func (l *sharedLog) noteFailure(message string, err error) {
	if l.lifetime.Err() != nil {
		return
	}
	l.progress.locked(func() { l.progress.lastWatchErr = err })
	if l.failIfDamaged(err) != nil && l.Err() == nil {
		l.warn(message, err)
	}
}

// watch follows etcd until the watch ends, and returns why it did.
func (l *sharedLog) watch(follower log.Follower) error {
	// A member that is cut off from its leader then ends the watch.
	ctx, cancel := context.WithCancelCause(clientv3.WithRequireLeader(l.lifetime))
	defer cancel(nil)
	from := l.progress.beginWatch(cancel) + 1

	// The client shares a stream among watches with the same metadata. A new stream can reach another member.
	ctx = metadata.AppendToOutgoingContext(ctx, "logbook-watch", rand.Text())
	// Fragments keep a backlog within the client's receive limit. The client joins them again.
	for response := range l.config.Client.Watch(ctx, l.config.Prefix, clientv3.WithPrefix(), clientv3.WithRev(from), clientv3.WithFragment()) {
		if err := response.Err(); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		if err := l.applyEvents(follower, response.Events); err != nil {
			return err
		}
	}
	return cmp.Or(context.Cause(ctx), errWatchClosed)
}

// reload reads what the replica lacks, in place of the events that would have brought it.
func (l *sharedLog) reload(follower log.Follower) error {
	s, err := l.config.load(l.lifetime, new(l.progress.currentHead()))
	if err != nil {
		return err
	}
	if err := l.Memory.Append(&s.contents); err != nil {
		return err
	}
	if s.whole {
		if err := follower.Replace(&s.contents); err != nil {
			return err
		}
		l.Reset(&s.contents)
	} else {
		follower.ApplyMissed(&s.contents)
	}
	l.progress.update(func() {
		l.progress.tickets, l.progress.discarded = s.tickets, map[int64]bool{}
		l.progress.setHead(s.head)
		l.progress.advance(s.revision)
	})
	return nil
}
