package keyindex

import "slices"

// backdating says that the changes through a revision had been made by a time, whatever their own dates.
type backdating struct {
	through, time int64
}

// NewestTime returns the latest commit time of any change, since the last [Index.Backdate].
func (x *Index) NewestTime() int64 {
	return x.newestTime
}

// Backdate treats each change that is dated after now as if it were made now. If the
// clock was ahead then, its history and its TTL must not last until that date.
//
// But it may be that the clock is behind now, and setting it right must not expire
// everything. So a change has its own date again once the clock has reached that.
func (x *Index) Backdate(now int64) {
	oldestKept := x.newestRev + 1
	for o := range x.obsolete.all() {
		oldestKept = o.rev
		break
	}
	x.backdatings = slices.DeleteFunc(x.backdatings, func(b backdating) bool { return b.through < oldestKept })
	x.backdatings = append(x.backdatings, backdating{x.newestRev, now})
	x.expiring.backdate(now)
	x.newestTime = min(x.newestTime, now)
}

// backdatedThrough returns the newest revision that was backdated to cutoff or before, or 0.
func (x *Index) backdatedThrough(cutoff int64) (rev int64) {
	for _, b := range x.backdatings {
		if b.time <= cutoff {
			rev = max(rev, b.through)
		}
	}
	return rev
}
