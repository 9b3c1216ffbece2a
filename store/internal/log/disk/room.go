package disk

import (
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/log/disk/boltfile"
)

// room is the account of what the bbolt file will need, and of what is there for that.
//
// A group is accepted only if the reserve and the file's free pages together cover:
//
//   - the checkpoint of that group and of all before it;
//   - the smallest step of a compaction, so that space can always be freed;
//   - if the group grows the data, some deletions too.
type room struct {
	largest  boltfile.Largest // of the values since the log was opened, the pending ones included
	promised log.Demand       // by the last call of Reserve, until its group is pending

	// These are measured after each commit, and whenever the reserve changes.
	usage      boltfile.Usage
	reserved   int64
	reserveErr error              // why the reserve is smaller than it should be
	free       boltfile.FreeSpace // measured only while that is so
	unbacked   int64              // how much of free is holes that the volume has no space to fill

	stalled error // why the last checkpoint found no room
}

// need is what a demand and the pending groups take, in bytes.
type need struct {
	growth, growthLeaf int64 // for their checkpoint, and its largest leaf
	workspace, leaf    int64 // for a step of a compaction, and its largest leaf
	deletions          int64
}

func (n need) total() int64 {
	return n.growth + n.workspace + n.deletions
}

func (r *room) need(p *pending, d log.Demand, fileSizeLimit int64) (n need) {
	if d.Priority == log.Essential {
		return need{}
	}
	n.leaf = r.largest.With(d.Writes, d.Bytes, d.Largest).LeafBytes()
	n.workspace = n.leaf + r.usage.Overhead
	n.growth = p.growth + boltfile.Growth(d.Writes, d.Bytes, d.Largest)
	n.growthLeaf = min(boltfile.LeafBytes(max(p.largest, d.Largest)), n.leaf)
	if d.Priority == log.Growing {
		// Deletions that outrun this share wait for a compaction, and so cost history.
		n.deletions = min(max(r.usage.Pages/32, fileSizeLimit/32, 64<<10), 64<<20)
	}
	return n
}

// minReserve returns how large the reserve must be, given what the free pages can take.
func (r *room) minReserve(n need) int64 {
	if n.total() == 0 {
		return 0
	}
	reusable := func(leafBytes int64) int64 { return max(r.free.For(leafBytes)-r.unbacked, 0) }
	return max(n.total()-reusable(n.growthLeaf), n.workspace-reusable(n.leaf), 0)
}

// short returns how many bytes are lacking for n.
func (r *room) short(n need) int64 {
	if n.total() <= r.reserved {
		return 0
	}
	return max(r.minReserve(n)-r.reserved, 0)
}
