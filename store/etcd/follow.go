package etcd

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/metadata"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
)

var errStalled = errors.New("the watch of etcd is slow or silent")

func (l *sharedLog) Follow(follower log.Follower) {
	const pause = 100 * time.Millisecond
	l.tasks.Go(func() {
		for more := true; more; more = l.Err() == nil && sleep(l.lifetime, pause) {
			err := l.watch(follower)
			if errors.Is(err, rpctypes.ErrCompacted) {
				err = l.reload(follower)
			}
			if l.failIfDamaged(err) != nil {
				l.progress.locked(func() { l.progress.lastWatchErr = err })
			}
		}
	})
}

// watch follows etcd until the watch ends or stalls.
func (l *sharedLog) watch(follower log.Follower) error {
	// A member that is cut off from its leader then ends the watch.
	ctx, cancel := context.WithCancelCause(clientv3.WithRequireLeader(l.lifetime))
	defer cancel(nil)
	from := l.progress.beginWatch(cancel) + 1

	// The client shares a stream among watches with the same metadata. A new stream can reach another member.
	ctx = metadata.AppendToOutgoingContext(ctx, "logbook-watch", rand.Text())
	for response := range l.config.Client.Watch(ctx, l.config.Prefix, clientv3.WithPrefix(), clientv3.WithRev(from)) {
		if err := cmp.Or(response.Err(), l.applyEvents(follower, response.Events)); err != nil {
			return err
		}
	}
	return nil
}

// reload takes the place of the events that etcd has compacted.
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

// applyEvents relies on etcd never splitting the events of one transaction.
func (l *sharedLog) applyEvents(follower log.Follower, events []*clientv3.Event) error {
	if len(events) == 0 {
		return nil
	}
	g := &record.Group{}
	for _, event := range events {
		if string(event.Kv.Key) != l.config.headKey() {
			if err := l.applyEvent(g, event); err != nil {
				return err
			}
			continue
		}
		if err := l.applyGroup(follower, g, event); err != nil {
			return err
		}
		g = &record.Group{}
	}
	if len(g.Records)+len(g.Meta) > 0 {
		return damaged(l.config.Prefix, "something other than Logbook has written under it")
	}
	l.progress.update(func() { l.progress.advance(events[len(events)-1].Kv.ModRevision) })
	return nil
}

func (l *sharedLog) applyEvent(g *record.Group, event *clientv3.Event) error {
	key, isPut := string(event.Kv.Key), event.Type == clientv3.EventTypePut
	dir, name, _ := strings.Cut(key[len(l.config.Prefix):], "/")
	dir += "/"
	switch {
	case dir == recordsDir && isPut:
		r, err := l.config.decodeRecord(event.Kv)
		g.Records = append(g.Records, r)
		return err
	case dir == recordsDir:
		return l.noteDiscarded(key, name)
	case dir == metaDir && isPut:
		m, err := l.config.decodeMeta(event.Kv)
		g.Meta = append(g.Meta, m)
		return err
	case dir == metaDir:
		g.Meta = append(g.Meta, record.Meta{Key: name})
	case dir == turnsDir && isPut:
		l.progress.locked(func() { l.progress.tickets[key] = event.Kv.CreateRevision })
	case dir == turnsDir:
		l.progress.locked(func() { delete(l.progress.tickets, key) })
	}
	return nil
}

func (l *sharedLog) applyGroup(follower log.Follower, g *record.Group, event *clientv3.Event) error {
	if event.Type != clientv3.EventTypePut {
		return damaged(l.config.headKey(), "it has been deleted")
	}
	next, err := l.config.decodeHead(event.Kv.Value)
	if err != nil {
		return err
	}
	g.State = next.state()
	before := l.progress.currentHead()
	if err := g.CheckFollows(before.state()); err != nil || next.Parent != before.Group {
		return l.config.diverged()
	}
	if err := l.Memory.Append(g); err != nil {
		return err
	}
	follower.Apply(g)
	l.progress.locked(func() { l.progress.setHead(next) })
	return nil
}
