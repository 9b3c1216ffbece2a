package source

import (
	"context"
	"time"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/kube/sealed"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// maxKeys bounds the encryption keys that are told apart in one resource.
const maxKeys = 64

// Contents sums up the live objects of one resource.
type Contents struct {
	Objects, Bytes      int64
	Overdue, WithoutTTL int64
	// LongestTTL is rounded up to a second.
	LongestTTL time.Duration
	// ByKey counts the objects by what they are encrypted with.
	ByKey map[sealed.Key]int64
}

// Measure takes each object as it is when the scan comes to it, so that compaction cannot fail it.
func (l local) Measure(ctx context.Context, within string) (map[string]Contents, error) {
	described, err := l.inside.Catalogue()
	if err != nil {
		return nil, err
	}
	all, now := map[string]Contents{}, l.inside.Tasks().Now().UnixMicro()
	for r, err := range l.records.ScanLive(ctx, mvcc.Scope{Key: within}) {
		if err != nil {
			return nil, err
		}
		isCatalogued := false
		for i := range len(r.Key) { // one resource may lie within another
			if r.Key[i] != '/' {
				continue
			}
			prefix := r.Key[:i+1]
			if _, isResource := described[prefix]; isResource {
				all[prefix], isCatalogued = all[prefix].with(r, now), true
			}
		}
		if !isCatalogued {
			all[""] = all[""].with(r, now)
		}
	}
	return all, nil
}

func (c Contents) with(r *record.Record, now int64) Contents {
	c.Objects++
	c.Bytes += int64(len(r.Value))

	if c.ByKey == nil {
		c.ByKey = map[sealed.Key]int64{}
	}
	key := sealed.KeyOf(r.Value)
	if len(c.ByKey) >= maxKeys && c.ByKey[key] == 0 && key != sealed.Plain {
		key = sealed.Unknown
	}
	c.ByKey[key]++

	if r.Expiry == 0 {
		c.WithoutTTL++
		return c
	}
	if r.Expiry <= now {
		c.Overdue++
	}
	// The expiry is computed just before the commit, hence the rounding.
	lifetime := time.UnixMicro(r.Expiry).Sub(time.UnixMicro(r.Time))
	c.LongestTTL = max(c.LongestTTL, (lifetime + time.Second - 1).Truncate(time.Second), time.Second)
	return c
}
