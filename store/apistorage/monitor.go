package apistorage

import (
	"context"

	"k8s.io/apiserver/pkg/storage/etcd3/metrics"

	"github.com/logbook/logbook/store"
)

// reportSize makes db the source of apiserver_storage_size_bytes, of which a process has one.
func reportSize(db *store.DB) {
	metrics.SetStorageMonitorGetter(func() ([]metrics.Monitor, error) { return []metrics.Monitor{sizeMonitor{db}}, nil })
}

type sizeMonitor struct {
	db *store.DB
}

// Monitor returns the size of the files or, if there are none, of the data.
func (m sizeMonitor) Monitor(context.Context) (metrics.StorageMetrics, error) {
	stats := m.db.Stats()
	if stats.DiskBytes == 0 {
		return metrics.StorageMetrics{Size: stats.LiveBytes + stats.HistoryBytes}, nil
	}
	return metrics.StorageMetrics{Size: stats.DiskBytes}, nil
}

func (sizeMonitor) Close() error { return nil }
