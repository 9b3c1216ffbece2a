package objects

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/logbook/logbook/store/internal/base/histogram"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// measurements is what a store keeps for the metrics.
type measurements struct {
	getTimes, listTimes histogram.Histogram
	lastBackup          atomic.Int64              // in Unix microseconds; 0 for none
	backupInterval      atomic.Int64              // a Duration; 0 for none
	caughtUp            atomic.Pointer[time.Time] // when a replica was last known to have all of its log
}

// TimeGet times the read of one object: defer s.TimeGet().Stop().
func (s *Store) TimeGet() histogram.Timer {
	return s.measurements.getTimes.Start()
}

// TimeList times a list, or a page of one: defer s.TimeList().Stop().
func (s *Store) TimeList() histogram.Timer {
	return s.measurements.listTimes.Start()
}

// NoteBackup records that a backup was completed at the given time.
func (s *Store) NoteBackup(completed time.Time) {
	s.measurements.lastBackup.Store(completed.UnixMicro())
}

// NoteBackupInterval records how often a backup is due.
func (s *Store) NoteBackupInterval(interval time.Duration) {
	s.measurements.backupInterval.Store(int64(interval))
}

// Measurements is what the metrics report beyond [Stats].
type Measurements struct {
	mvcc.Measurements
	GetTimes, ListTimes histogram.Snapshot
	Catalogue           map[string]catalogue.Description // by key prefix, as Resources is
	LastBackup          time.Time                        // zero for none
	BackupInterval      time.Duration                    // 0 for none
	ReplicaLag          time.Duration                    // only on a shared log
}

// Measurements returns the current figures. It works on a closed store too. On a
// shared log it waits up to a second to catch up.
func (s *Store) Measurements() Measurements {
	m := Measurements{
		GetTimes:       s.measurements.getTimes.Snapshot(),
		ListTimes:      s.measurements.listTimes.Snapshot(),
		BackupInterval: time.Duration(s.measurements.backupInterval.Load()),
		ReplicaLag:     s.replicaLag(),
	}
	if micros := s.measurements.lastBackup.Load(); micros != 0 {
		m.LastBackup = time.UnixMicro(micros)
	}
	m.Catalogue, _ = s.catalogue.All() // an unreadable entry must not take the other figures with it
	for prefix := range m.Catalogue {
		// A resource is counted only once it has been asked for. If the store is closed, it is left out.
		_, _ = s.engine.Resource(context.Background(), prefix)
	}
	m.Measurements = s.engine.Measurements()
	return m
}

// replicaLag returns the age of the newest moment of which the store is known to have every write.
// It has to ask: a replica that is cut off hears nothing, just as one of an idle database does.
func (s *Store) replicaLag() time.Duration {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	asked := time.Now()
	if s.engine.CatchUp(ctx) == nil {
		s.measurements.caughtUp.Store(&asked)
	}
	return time.Since(*s.measurements.caughtUp.Load())
}
