package disk

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/log/disk/boltfile"
	"github.com/logbook/logbook/store/internal/log/disk/volume"
)

// This file keeps the reserve in step with the account in room.go.
// admit.go decides on writes by that account, and checkpoint.go spends the reserve.

var errFileSizeLimit = errors.New("the files would pass their size limit")

// Space returns how the files stand for room.
func (l *Log) Space() log.Space {
	return log.Space{FileSizeLimit: l.dir.FileSizeLimit, FreeBytes: l.dir.freeBytes(), ReservedBytes: l.dir.reserveBytes()}
}

// DiskBytes returns the size of the data files, less any holes that were punched in them.
func (l *Log) DiskBytes() int64 {
	size := l.dir.size()
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(size-l.room.usage.Holes, 0)
}

// freeBytes returns the free space of the volume, or -1 if the system does not tell.
func (d directory) freeBytes() int64 {
	usage, err := volume.Stat(d.path)
	if err != nil {
		return -1
	}
	return usage.Free
}

// allowance returns how much the files may still grow under their size limit. It may be negative.
func (d directory) allowance() int64 {
	if d.FileSizeLimit == 0 {
		return math.MaxInt64 / 2
	}
	return d.FileSizeLimit - d.size() - d.reserveBytes()
}

// boltLimit returns the length that the bbolt file may reach, or 0 for any.
func (d directory) boltLimit() int64 {
	if d.FileSizeLimit == 0 {
		return 0
	}
	return max(d.sizeOf(boltName)+max(d.allowance(), 0), 1)
}

// account returns the room, and what d needs of it.
func (l *Log) account(d log.Demand) (room, need) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.room, l.room.need(&l.pending, d, l.dir.FileSizeLimit)
}

// standingDemand is what has been promised, with all the room that a growing write must leave.
func (l *Log) standingDemand() log.Demand {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := l.room.promised
	d.Priority = log.Growing
	return d
}

// The callers of the methods below hold checkpointMu, unless the log is being opened or closed.

// restoreReserve measures the room, and brings the reserve back to what it should be, as far as it can.
func (l *Log) restoreReserve() {
	excess := 4 * l.dir.SegmentBytes
	if l.dir.small {
		excess = l.dir.SegmentBytes
	}
	l.raiseReserve(l.standingDemand(), excess)
}

// trimReserve is restoreReserve that keeps nothing for a burst of writes.
func (l *Log) trimReserve() {
	l.raiseReserve(l.standingDemand(), 0)
}

// raiseReserve makes the reserve enough for d if it can, and lets it stay larger by up to excess.
func (l *Log) raiseReserve(d log.Demand, excess int64) {
	l.measureUsage()
	_, n := l.account(d)
	size := l.dir.reserveBytes()
	allowed := max(size+l.dir.allowance(), 0)
	want := min(n.total()+n.growth, allowed) // twice the growth, or each next write would come here

	var err error
	if size < n.total() || size > min(want+excess, allowed) {
		size, err = l.dir.resizeReserve(want)
	}
	if size >= n.total() {
		l.setReserved(size, nil)
		return
	}
	l.setReserved(size, cmp.Or(err, errFileSizeLimit))
	l.reserveShort.Raise()
}

// lowerReserve hands to the volume all of the reserve that d does not need.
func (l *Log) lowerReserve(d log.Demand) {
	l.measureFreePages()
	r, n := l.account(d)
	size := l.dir.reserveBytes()
	if keep := r.minReserve(n); keep < size {
		size, _ = l.dir.resizeReserve(keep) // if it stays as it is, the caller's next write says why
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.room.reserved = size
}

func (l *Log) setReserved(size int64, shortBecause error) {
	if shortBecause != nil {
		l.measureFreePages()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.room.reserved, l.room.reserveErr = size, shortBecause
	if shortBecause == nil {
		l.room.free = nil
	}
}

// measureUsage keeps the last figures if it fails. The next commit reports whatever is wrong with the file.
func (l *Log) measureUsage() {
	usage, err := l.bolt.Usage()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.room.usage = usage
	}
}

// measureFreePages counts none if it fails, with the same reasoning.
func (l *Log) measureFreePages() {
	free, _ := l.bolt.FreeSpace()
	volumeFree := max(l.dir.freeBytes(), 0)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.room.free, l.room.unbacked = free, max(l.room.usage.Holes-volumeFree, 0)
}

// inUse returns the size of the bbolt file's pages that are not free.
func (l *Log) inUse() (boltfile.Usage, int64) {
	l.measureUsage()
	l.measureFreePages()
	r, _ := l.account(log.Demand{})
	return r.usage, r.usage.Pages - r.free.Total()
}

// asStatus makes a lack of room into a 507 that says what to do.
func (d directory) asStatus(err error) error {
	switch {
	case !log.IsNoRoom(err) || errors.Is(err, errs.ErrFull):
		return err
	case errors.Is(err, errFileSizeLimit):
		return errs.NoRoom(fmt.Errorf("%s: %w of %d bytes; delete objects, shrink the database or raise the limit", d.path, err, d.FileSizeLimit))
	}
	return errs.NoRoom(fmt.Errorf("%w; delete objects, or make room on the volume", err))
}
