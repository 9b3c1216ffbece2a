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

func (l *sharedLog) Follow(follower log.Follower) {
	const pause = 100 * time.Millisecond
	l.tasks.Go(func() {
		for more := true; more; more = l.Err() == nil && sleep(l.lifetime, pause) {
			err := l.watch(follower)
			if errors.Is(err, rpctypes.ErrCompacted) {
				err = l.reload(follower)
			}
			if l.failIfDamaged(err) != nil {
				l.view.locked(func() { l.view.hitch = err })
			}
		}
	})
}

// watch follows etcd until the watch ends or stalls.
func (l *sharedLog) watch(follower log.Follower) error {
	// A member that is cut off from its leader then ends the watch.
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(l.lifetime))
	defer cancel()
	var from int64
	l.view.locked(func() { from, l.view.endWatch, l.view.heard = l.view.revision+1, cancel, time.Now() })

	// The client shares a stream among watches with the same metadata. A new stream can reach another member.
	ctx = metadata.AppendToOutgoingContext(ctx, "logbook-watch", rand.Text())
	for response := range l.config.Client.Watch(ctx, l.config.Prefix, clientv3.WithPrefix(), clientv3.WithRev(from)) {
		if err := cmp.Or(response.Err(), l.takeEvents(follower, response.Events)); err != nil {
			return err
		}
	}
	return nil
}

// reload takes the place of the events that etcd has compacted.
func (l *sharedLog) reload(follower log.Follower) error {
	s, err := l.config.load(l.lifetime, new(l.view.currentHead()))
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
	l.view.update(func() {
		l.view.tickets, l.view.deleted = s.tickets, map[int64]bool{}
		l.view.setHead(s.head)
		l.view.advance(s.revision)
	})
	return nil
}

// takeEvents relies on etcd never parting the events of one transaction.
func (l *sharedLog) takeEvents(follower log.Follower, events []*clientv3.Event) error {
	if len(events) == 0 {
		return nil
	}
	g := &record.Group{}
	for _, event := range events {
		if string(event.Kv.Key) != l.config.headKey() {
			if err := l.takeEvent(g, event); err != nil {
				return err
			}
			continue
		}
		if err := l.takeGroup(follower, g, event); err != nil {
			return err
		}
		g = &record.Group{}
	}
	if len(g.Records)+len(g.Meta) > 0 {
		return damaged(l.config.Prefix, "something other than Logbook has written under it")
	}
	l.view.update(func() { l.view.advance(events[len(events)-1].Kv.ModRevision) })
	return nil
}

func (l *sharedLog) takeEvent(g *record.Group, event *clientv3.Event) error {
	key, isPut := string(event.Kv.Key), event.Type == clientv3.EventTypePut
	dir, name, _ := strings.Cut(key[len(l.config.Prefix):], "/")
	switch dir += "/"; {
	case dir == recordsDir && isPut:
		r, err := l.config.decodeRecord(event.Kv)
		g.Records = append(g.Records, r)
		return err
	case dir == recordsDir:
		return l.takeDeletion(key, name)
	case dir == metaDir && isPut:
		m, err := l.config.decodeMeta(event.Kv)
		g.Meta = append(g.Meta, m)
		return err
	case dir == metaDir:
		g.Meta = append(g.Meta, record.Meta{Key: name})
	case dir == turnsDir && isPut:
		l.view.locked(func() { l.view.tickets[key] = event.Kv.CreateRevision })
	case dir == turnsDir:
		l.view.locked(func() { delete(l.view.tickets, key) })
	}
	return nil
}

func (l *sharedLog) takeGroup(follower log.Follower, g *record.Group, event *clientv3.Event) error {
	if event.Type != clientv3.EventTypePut {
		return damaged(l.config.headKey(), "it has been deleted")
	}
	next, err := l.config.decodeHead(event.Kv.Value)
	if err != nil {
		return err
	}
	g.State = next.state()
	before := l.view.currentHead()
	if err := g.CheckFollows(before.state()); err != nil || next.Parent != before.Group {
		return l.config.diverged()
	}
	if err := l.Memory.Append(g); err != nil {
		return err
	}
	follower.Apply(g)
	l.view.locked(func() { l.view.setHead(next) })
	return nil
}
