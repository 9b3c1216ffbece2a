package decodecache

import "slices"

// The recent entries are at most so many, and take at most this part of the limit, but for the newest.
const maxRecents, recentShare = 4096, 8

// recents are the entries that are not of live records as they are: replaced versions,
// the objects of deletions, and wrappers. The oldest goes first.
type recents struct {
	queue []*Entry
	byID  map[entryID]*Entry // for a copy of the record, which has no entries
	bytes int64
}

func (c *Cache) addRecent(e *Entry) {
	s := &c.recents
	if s.byID[e.id()] != nil { // from another copy of the record
		e.detach()
		return
	}
	s.queue, s.byID[e.id()] = append(s.queue, e), e
	s.bytes += e.size.Load()
	for len(s.queue) > maxRecents || len(s.queue) > 1 && s.bytes > c.limit/recentShare {
		c.dropOldestRecent()
	}
}

// recentsHaveRoom reports whether e can join the recent entries with none dropped for it.
func (c *Cache) recentsHaveRoom(e *Entry) bool {
	return len(c.recents.queue) < maxRecents && c.recents.bytes+e.size.Load() <= c.limit/recentShare
}

func (c *Cache) dropOldestRecent() {
	s := &c.recents
	s.forget(s.queue[0])
	s.queue[0] = nil
	s.queue = s.queue[1:]
}

func (s *recents) dropIf(unwanted func(*Entry) bool) {
	s.queue = slices.DeleteFunc(s.queue, func(e *Entry) bool {
		if !unwanted(e) {
			return false
		}
		s.forget(e)
		return true
	})
}

func (s *recents) forget(e *Entry) {
	delete(s.byID, e.id())
	s.bytes -= e.size.Load()
	e.detach()
}

// Compacted drops the recent entries at or below the floor, so that an idle database keeps nothing dead.
func (c *Cache) Compacted(floor int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recents.dropIf(func(e *Entry) bool { return e.key.ShownRev <= floor })
}
