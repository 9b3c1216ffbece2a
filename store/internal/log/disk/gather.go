package disk

import (
	"errors"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/log/disk/boltfile"
	"github.com/logbook/logbook/store/internal/log/disk/volume"
)

// bbolt needs consecutive pages for a large leaf, so a file can have much free space
// and no room. There are two cures. Punching turns the free pages into free space of the
// volume, which has no such rule, but the file then grows longer. Gathering moves leaves
// until enough free pages are side by side. It works under a limit on the files, and on any system.
//
// The callers of these methods hold checkpointMu.

func (l *Log) punchFreePages() error {
	l.awaitReaders()
	err := l.bolt.PunchFreePages()
	l.measureUsage()
	return err
}

// gather takes one step toward a run of free pages of the given size, and reports whether another may help.
func (l *Log) gather(size int64) bool {
	if l.Err() != nil {
		return false
	}
	l.awaitReaders()
	l.bolt.SetMaxSize(l.dir.boltLimit())
	moved, err := l.bolt.Gather(size)
	if err != nil && !errors.Is(err, boltfile.ErrRolledBack) {
		_ = l.fail(err) // the next commit returns it
	}
	return moved && err == nil
}

// maxGatherSteps bounds the work for one commit or one write, as gathering may go round in circles.
const maxGatherSteps = 32

// awaitReaders returns once no read holds on to pages that the last commit has freed.
func (l *Log) awaitReaders() {
	l.boltMu.Lock()
	defer l.boltMu.Unlock()
}

// commitAtAnyCost is for a commit that cannot be made smaller, and has failed with err for
// lack of room. Without it, nothing could be freed ever again. So in the end it passes the limit on the files.
func (l *Log) commitAtAnyCost(groups []*record.Group, discard []int64, err error) error {
	if volume.SaysFull(err) && l.punchFreePages() == nil {
		err = l.tryCommit(groups, discard, l.dir.boltLimit())
	}
	_, n := l.account(log.Demand{Priority: log.Deleting})
	size := n.leaf + n.growthLeaf
	for step := 0; log.IsNoRoom(err) && step < maxGatherSteps && size > 0; step++ {
		if !l.gather(size) {
			size /= 2 // a smaller run may do, and makes it possible to move larger leaves
			continue
		}
		err = l.tryCommit(groups, discard, l.dir.boltLimit())
	}
	if !log.IsNoRoom(err) || l.dir.FileSizeLimit == 0 {
		return err
	}
	const noLimit = 0
	return l.tryCommit(groups, discard, noLimit)
}

// reclaimFor makes the free pages of use to d, which has been refused with err, if there
// are enough of them to make up for what it lacks. It reports whether it has changed anything.
func (l *Log) reclaimFor(d log.Demand, err error) (changed bool) {
	noRoom, ok := errors.AsType[*log.NoRoomError](err)
	if !ok || noRoom.Short == 0 {
		return false
	}
	defer l.restoreReserve()
	usage, inUse := l.inUse()
	free := usage.Pages - inUse
	if !errors.Is(err, errFileSizeLimit) && free-usage.Holes >= noRoom.Short && l.punchFreePages() == nil {
		return true
	}
	r, n := l.account(d)
	if l.gatheredInVain || free-r.unbacked+r.reserved < n.total()+n.leaf {
		return false
	}
	for step := 0; r.short(n) > 0 && step < maxGatherSteps; step++ {
		if !l.gather(n.total() - r.reserved + n.leaf) {
			break
		}
		changed = true
		l.measureFreePages()
		r, n = l.account(d)
	}
	l.gatheredInVain = r.short(n) > 0
	return changed
}
