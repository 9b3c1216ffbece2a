package metrics

import (
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
)

var (
	revision           = gauge("revision", "The newest resourceVersion.")
	floorRevision      = gauge("floor_revision", "The oldest resourceVersion that can be listed exactly or watched from.")
	liveObjects        = gauge("objects", "The number of live objects.")
	liveBytes          = gauge("live_bytes", "The size of the keys and encoded values of the live objects.")
	historyBytes       = gauge("history_bytes", "The size of the replaced and deleted versions that are still kept.")
	decodedBytes       = gauge("decoded_bytes", "An estimate of the memory of the objects kept decoded.")
	diskBytes          = gauge("disk_bytes", "The size of the files.")
	watchers           = gauge("watchers", "The number of open watches.")
	largestBatch       = gauge("largest_batch_transactions", "The most transactions that have been committed in one batch.")
	wakeups            = counter("watch_wakeups_total", "The times that a watch went to look for changes.")
	ringMisses         = counter("ring_misses_total", "The times that a watch had to read its changes from history.")
	transactions       = counter("transactions_total", "The commits that changed something.")
	batches            = counter("batches_total", "The groups in which transactions were committed, with one sync each.")
	syncSeconds        = counter("sync_seconds_total", "The time spent making batches durable.")
	backgroundFailures = counter("background_failures_total", "The failures of background work, each of which is also logged.")
)

func (s scrape) stats(stats store.Stats) {
	s.int(revision, stats.Revision.Revision())
	s.int(floorRevision, stats.Floor.Revision())
	s.int(liveObjects, stats.Objects)
	s.int(liveBytes, stats.LiveBytes)
	s.int(historyBytes, stats.HistoryBytes)
	s.int(decodedBytes, stats.DecodedBytes)
	s.int(diskBytes, stats.DiskBytes)
	s.int(watchers, stats.Watchers)
	s.int(largestBatch, stats.LargestBatch)
	s.int(wakeups, stats.Wakeups)
	s.int(ringMisses, stats.RingMisses)
	s.int(transactions, stats.Transactions)
	s.int(batches, stats.Batches)
	s.float(syncSeconds, stats.SyncTime.Seconds())
	s.int(backgroundFailures, stats.BackgroundFailures)
}

var (
	sizeLimit     = gauge("size_limit_bytes", "The most that live objects and history may take together.")
	fileSizeLimit = gauge("file_size_limit_bytes", "The most that the files may take. Absent if there is no such limit.")
	diskFree      = gauge("disk_free_bytes", "The free space of the volume. Absent if there is none, or the system does not tell.")
	diskReserved  = gauge("disk_reserved_bytes", "The space that is held back, beside the files, for checkpoints, deletions and compaction.")
	full          = gauge("full", "1 if a write was refused for lack of room, and there is still none for it.")
)

func (s scrape) space(space mvcc.Space) {
	s.int(sizeLimit, space.SizeLimit)
	if space.FileSizeLimit > 0 {
		s.int(fileSizeLimit, space.FileSizeLimit)
	}
	if space.FreeBytes >= 0 {
		s.int(diskFree, space.FreeBytes)
	}
	s.int(diskReserved, space.ReservedBytes)
	s.bool(full, space.Full)
}

var (
	commitDuration = describe("commit_duration_seconds", "The time from submitting an encoded transaction to its answer, with any wait in the queue or for room.")
	syncDuration   = describe("sync_duration_seconds", "The time to make one batch durable, on disk or on etcd.")
	readDuration   = describe("read_duration_seconds", "The time of a get, or of a list or a page of one.", "operation")
)

func (s scrape) times(m objects.Measurements) {
	s.histogram(commitDuration, m.CommitTimes)
	s.histogram(syncDuration, m.SyncTimes)
	s.histogram(readDuration, m.GetTimes, "get")
	s.histogram(readDuration, m.ListTimes, "list")
}

// The prefix tells apart two homes of one resource, such as a server's Pods and a mirror's.
var (
	resourceObjects = gauge("resource_objects", "The number of live objects of a resource.", "group", "resource", "prefix")
	resourceBytes   = gauge("resource_bytes", "The size of the encoded values of a resource's live objects.", "group", "resource", "prefix")
	watchLag        = gauge("watch_lag_seconds", "The age of the oldest change that a watch of a resource is waiting to deliver.", "group", "resource", "prefix")
)

func (s scrape) resources(m objects.Measurements) {
	for prefix, d := range m.Catalogue {
		if r, counted := m.Resources[prefix]; counted {
			s.int(resourceObjects, r.Objects, d.Group, d.Resource, prefix)
			s.int(resourceBytes, r.ValueBytes, d.Group, d.Resource, prefix)
			s.float(watchLag, r.WatchLag.Seconds(), d.Group, d.Resource, prefix)
		}
	}
}

var (
	failed         = gauge("failed", "1 if the database is closed, or refuses all writes after a failure. Being full or read-only is no failure.")
	refusedFull    = counter("full_refusals_total", "The commits that were refused for lack of room.")
	lastBackup     = gauge("last_backup_timestamp_seconds", "When the latest backup was completed. Absent if none is known.")
	backupInterval = gauge("backup_interval_seconds", "How often a backup is due. Absent if none is scheduled.")
	replicaLag     = gauge("replica_lag_seconds", "The time since this replica was last known to have everything that is on etcd. Absent for other databases.")
)

func (s scrape) health(m objects.Measurements, failure error) {
	s.bool(failed, failure != nil)
	s.int(refusedFull, m.RefusedFull)
	s.timestamp(lastBackup, m.LastBackup)
	if m.BackupInterval > 0 {
		s.float(backupInterval, m.BackupInterval.Seconds())
	}
	if m.Shared {
		s.float(replicaLag, m.ReplicaLag.Seconds())
	}
}
