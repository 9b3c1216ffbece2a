package disk

import (
	"slices"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log/disk/boltfile"
)

// pending is what the journal has and the bbolt file lacks. Its slices are only
// appended to or replaced, so a copy can be read with no lock.
type pending struct {
	groups  []*record.Group
	records []*record.Record // consecutive revisions
	bytes   int
	growth  int64 // what they will add to the bbolt file
	largest int   // the size of the largest value
}

func (p *pending) at(rev int64) *record.Record {
	if len(p.records) == 0 || rev < p.records[0].Rev || rev > p.records[len(p.records)-1].Rev {
		return nil
	}
	return p.records[rev-p.records[0].Rev]
}

func (p *pending) add(g *record.Group) {
	p.groups = append(p.groups, g)
	p.records = append(p.records, g.Records...)
	p.bytes += sizeOf(g)
	p.growth += growthOf(g)
	eachSize(g, func(size int) { p.largest = max(p.largest, size) })
}

// without returns p without its oldest groups.
func (p *pending) without(oldest []*record.Group) pending {
	left, records := *p, 0
	for _, g := range oldest {
		records += len(g.Records)
		left.bytes -= sizeOf(g)
		left.growth -= growthOf(g)
	}
	left.groups, left.records = slices.Clone(p.groups[len(oldest):]), slices.Clone(p.records[records:])
	if len(left.groups) == 0 {
		left.largest = 0
	}
	return left
}

// eachSize visits the size of each record and metadata entry of g.
func eachSize(g *record.Group, visit func(int)) {
	for _, r := range g.Records {
		visit(r.Size())
	}
	for _, m := range g.Meta {
		visit(m.Size())
	}
}

// sizeOf is about what g takes in the journal.
func sizeOf(g *record.Group) int {
	const overhead = 32
	total := overhead
	eachSize(g, func(size int) { total += overhead + size })
	return total
}

func growthOf(g *record.Group) (total int64) {
	eachSize(g, func(size int) { total += boltfile.Growth(1, size, size) })
	return total
}
