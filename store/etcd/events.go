package etcd

import (
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
)

// applyEvents takes one response of the watch. etcd never splits a transaction between two.
func (l *sharedLog) applyEvents(follower log.Follower, events []*clientv3.Event) error {
	defer l.progress.changed.Notify()
	for len(events) > 0 {
		revision, n := events[0].Kv.ModRevision, 1
		for n < len(events) && events[n].Kv.ModRevision == revision {
			n++
		}
		if err := l.applyTxn(follower, events[:n]); err != nil {
			return err
		}
		l.progress.locked(func() { l.progress.advance(revision) })
		events = events[n:]
	}
	return nil
}

// applyTxn takes the events of one transaction of etcd. If it is an append, the head ends its group.
func (l *sharedLog) applyTxn(follower log.Follower, events []*clientv3.Event) error {
	g, headKey := &record.Group{}, l.config.headKey()
	for _, event := range events {
		l.quota.written.Add(roomFor(1, len(event.Kv.Key)+len(event.Kv.Value)))
		if string(event.Kv.Key) != headKey {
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
	if countDeletions(g.Meta) < next.MetaDeletions {
		return errLostDeletions
	}
	if err := l.Memory.Append(g); err != nil {
		return err
	}
	follower.Apply(g)
	l.progress.locked(func() { l.progress.setHead(next) })
	return nil
}
