# Prometheus's alerting rules for Logbook. docs/metrics.md has a runbook entry for each.
groups:
  - name: logbook
    rules:
      - alert: LogbookFailed
        expr: logbook_failed == 1
        labels: {severity: critical}
        annotations:
          summary: The database refuses all writes until it is reopened.

      - alert: LogbookFull
        expr: logbook_full == 1 or increase(logbook_full_refusals_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Writes are refused for lack of room.

      - alert: LogbookNearSizeLimit
        expr: logbook_live_bytes / logbook_size_limit_bytes > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Live objects take over 80% of the size limit.

      - alert: LogbookNearFileSizeLimit
        expr: logbook_live_bytes / logbook_file_size_limit_bytes > 0.4
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Live objects take over 40% of the limit on the files.

      - alert: LogbookDiskLow
        expr: logbook_disk_free_bytes < logbook_live_bytes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The volume has less free space than the live objects take.

      - alert: LogbookSlowSyncs
        expr: histogram_quantile(0.99, rate(logbook_sync_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One sync in a hundred takes over 100 ms.

      - alert: LogbookSlowWrites
        expr: histogram_quantile(0.99, rate(logbook_commit_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One commit in a hundred takes over 500 ms.

      - alert: LogbookWatchLagging
        expr: logbook_watch_lag_seconds > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A watcher is over a minute behind.

      - alert: LogbookBackgroundFailures
        expr: increase(logbook_background_failures_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Background work keeps failing.

      - alert: LogbookBackupOverdue
        expr: >-
          time() - logbook_last_backup_timestamp_seconds > 2 * logbook_backup_interval_seconds
          or (logbook_backup_interval_seconds unless logbook_last_backup_timestamp_seconds)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: There has been no backup for two intervals.

      - alert: LogbookReplicaLagging
        expr: logbook_replica_lag_seconds > 10
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A replica cannot catch up with etcd.

      - alert: LogbookMirrorFailing
        expr: logbook_mirror_failing == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A source is not being mirrored.

      - alert: LogbookMirrorIncomplete
        expr: logbook_mirror_incomplete == 1
        labels: {severity: warning}
        annotations:
          summary: A mirror has skipped a change of its source.

      - alert: LogbookEventsDropped
        expr: increase(logbook_series_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A recorder has lost occurrences of Events.
