package etcd

import (
	"slices"
	"strconv"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Discard deletes in order of revision, so no tombstone goes before the versions
// that it deleted, even if several replicas discard at once.
func (l *sharedLog) Discard(revs []int64) error {
	const deletionsPerRequest = 512
	var left []int64
	l.progress.locked(func() {
		left = slices.DeleteFunc(slices.Clone(revs), func(rev int64) bool { return l.readOnly || l.progress.discarded[rev] })
	})
	for some := range slices.Chunk(l.config.deletionsOf(left), deletionsPerRequest) {
		if _, err := l.config.txn(l.lifetime, nil, nest(some)); err != nil {
			return err
		}
	}
	err := l.Memory.Discard(revs)
	l.progress.locked(func() {
		for _, rev := range revs {
			delete(l.progress.discarded, rev)
		}
	})
	return err
}

// deletionsOf makes one deletion of each run of revisions.
func (c Config) deletionsOf(sorted []int64) (ops []clientv3.Op) {
	for len(sorted) > 0 {
		first, run := sorted[0], 1
		for run < len(sorted) && sorted[run] == first+int64(run) {
			run++
		}
		ops = append(ops, clientv3.OpDelete(c.recordKey(first), clientv3.WithRange(c.recordKey(first+int64(run)))))
		sorted = sorted[run:]
	}
	return ops
}

// noteDiscarded notes that some replica has discarded a record, which spares this one the request.
func (l *sharedLog) noteDiscarded(key, name string) error {
	rev, err := strconv.ParseInt(name, 16, 64)
	if err != nil || rev > l.progress.currentHead().Floor {
		return damaged(key, "it has been deleted")
	}
	l.progress.locked(func() {
		if _, err := l.Read([]int64{rev}); err == nil {
			l.progress.discarded[rev] = true
		}
	})
	return nil
}
