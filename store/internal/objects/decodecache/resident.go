package decodecache

import "slices"

// residents are the entries of live records, in no order. A hand goes round them to offer victims.
type residents struct {
	entries []*Entry
	hand    int
	bytes   int64
}

func (s *residents) add(e *Entry) {
	e.position = int32(len(s.entries))
	s.entries = append(s.entries, e)
	s.bytes += e.size.Load()
}

// remove moves the last entry into the gap.
func (s *residents) remove(e *Entry) {
	last := len(s.entries) - 1
	moved := s.entries[last]
	s.entries[e.position], moved.position = moved, e.position
	s.entries[last], e.position = nil, notResident
	s.entries = s.entries[:last]
	s.bytes -= e.size.Load()
	if last < cap(s.entries)/4 {
		s.entries = slices.Clone(s.entries)
	}
}

// atHand returns nil if there are no entries.
func (s *residents) atHand() *Entry {
	if len(s.entries) == 0 {
		return nil
	}
	s.hand %= len(s.entries)
	return s.entries[s.hand]
}

// claim is an object's case for the place of a resident. Times are on the cache's clock.
type claim struct {
	forced     bool
	lastWanted uint32 // before now; 0 for never
}

// beats reports whether the object has been wanted twice since e was last used. That is the
// rule of the LIRS policy. A first read evicts nothing. Nor does a repeated list that is too
// long to fit, so the part that is kept serves every time. What is no longer read gives way.
func (c claim) beats(e *Entry) bool {
	return c.forced || c.lastWanted != 0 && int32(c.lastWanted-e.lastUsed.Load()) > 0
}

// mayAdmit guesses, before an object's size is known, whether it will be kept. If not, it need not be measured.
func (c *Cache) mayAdmit(claim claim) bool {
	victim := c.residents.atHand()
	if c.bytes() < c.limit-c.limit/64 || victim == nil || claim.beats(victim) {
		return true
	}
	c.residents.hand++
	return false
}

// makeRoom evicts until so many bytes fit. It gives up once more victims have resisted than yielded.
func (c *Cache) makeRoom(bytes int64, claim claim) bool {
	if bytes > c.limit {
		return false
	}
	for tries := 2; c.bytes()+bytes > c.limit; c.residents.hand++ {
		switch victim := c.residents.atHand(); {
		case tries == 0:
			return false
		case victim == nil:
			c.dropOldestRecent()
		case claim.beats(victim):
			c.retire(victim, false)
			tries++
		default:
			tries--
		}
	}
	return true
}
