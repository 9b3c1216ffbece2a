package bench

import (
	goruntime "runtime"
	"time"
)

// firstReads reads objects that nobody has read since the storage was opened.
func firstReads(t *trial) error {
	const maxObjects = 20_000 // for Gets and pages
	objects := min(t.Objects, maxObjects)
	keys := make([]string, objects)
	for n, i := range t.random.Perm(t.Objects)[:objects] {
		keys[n] = t.Kind.keyOf(i)
	}
	pages := &pager{trial: t, minObjects: t.Objects, maxObjects: t.Objects}
	rows := []struct {
		name     string
		maxReads int
		read     func(n int) error
	}{
		{"Get/first", objects, func(n int) error { return t.get(keys[n]) }},
		{"List/page=500/first", max(1, objects/pageSize), func(int) error { return pages.next() }},
		{"List/all/first", 1, func(int) error { return errorOf(t.listExpecting(t.Objects, "", t.listOptions())) }},
	}
	for _, row := range rows {
		t.row = row.name
		if err := t.openUnread(); err != nil {
			return err
		}
		goruntime.GC()
		began, n := time.Now(), 0
		for ; n == 0 || n < row.maxReads && time.Since(began) < t.Duration/2; n++ {
			if err := row.read(n); err != nil {
				return err
			}
		}
		t.reportTime(t.row, time.Since(began)/time.Duration(n))
	}
	return nil
}

// openUnread opens the loaded store afresh, and waits for a cache to have it all.
func (t *trial) openUnread() error {
	if err := t.openLoaded(defaultHistory); err != nil {
		return err
	}
	return errorOf(t.version())
}
