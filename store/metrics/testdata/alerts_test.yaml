# For "promtool test rules". Each alert must fire for some instances, and not for "well".
rule_files: [../alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'logbook_failed{instance="sick"}', values: 1+0x30}
      - {series: 'logbook_failed{instance="well"}', values: 0+0x30}
    alert_rule_test:
      - alertname: LogbookFailed
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: sick, severity: critical}
            exp_annotations: {summary: The database refuses all writes until it is reopened.}

  - interval: 1m
    input_series:
      - {series: 'logbook_full{instance="sick"}', values: 1+0x30}
      - {series: 'logbook_full_refusals_total{instance="sick"}', values: 0+1x30}
      - {series: 'logbook_full{instance="on-etcd"}', values: 0+0x30}
      - {series: 'logbook_full_refusals_total{instance="on-etcd"}', values: 0+1x30}
      - {series: 'logbook_full{instance="well"}', values: 0+0x30}
      - {series: 'logbook_full_refusals_total{instance="well"}', values: 0+1x10 10+0x20}
    alert_rule_test:
      - alertname: LogbookFull
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: sick, severity: critical}
            exp_annotations: {summary: Writes are refused for lack of room.}
          - exp_labels: {instance: on-etcd, severity: critical}
            exp_annotations: {summary: Writes are refused for lack of room.}

  - interval: 1m
    input_series:
      - {series: 'logbook_live_bytes{instance="sick"}', values: 81+0x30}
      - {series: 'logbook_size_limit_bytes{instance="sick"}', values: 100+0x30}
      - {series: 'logbook_live_bytes{instance="well"}', values: 79+0x30}
      - {series: 'logbook_size_limit_bytes{instance="well"}', values: 100+0x30}
    alert_rule_test:
      - alertname: LogbookNearSizeLimit
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: sick, severity: warning}
            exp_annotations: {summary: Live objects take over 80% of the size limit.}

  - interval: 1m
    input_series:
      - {series: 'logbook_live_bytes{instance="sick"}', values: 41+0x30}
      - {series: 'logbook_file_size_limit_bytes{instance="sick"}', values: 100+0x30}
      - {series: 'logbook_live_bytes{instance="well"}', values: 39+0x30}
      - {series: 'logbook_file_size_limit_bytes{instance="well"}', values: 100+0x30}
      - {series: 'logbook_live_bytes{instance="unlimited"}', values: 1000+0x30}
    alert_rule_test:
      - alertname: LogbookNearFileSizeLimit
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: sick, severity: warning}
            exp_annotations: {summary: Live objects take over 40% of the limit on the files.}

  - interval: 1m
    input_series:
      - {series: 'logbook_live_bytes{instance="sick"}', values: 100+0x30}
      - {series: 'logbook_disk_free_bytes{instance="sick"}', values: 99+0x30}
      - {series: 'logbook_live_bytes{instance="well"}', values: 100+0x30}
      - {series: 'logbook_disk_free_bytes{instance="well"}', values: 101+0x30}
    alert_rule_test:
      - alertname: LogbookDiskLow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: sick, severity: warning}
            exp_annotations: {summary: The volume has less free space than the live objects take.}

  - interval: 1m
    input_series:
      - {series: 'logbook_sync_duration_seconds_bucket{instance="sick",le="0.1"}', values: 0+90x30}
      - {series: 'logbook_sync_duration_seconds_bucket{instance="sick",le="0.25"}', values: 0+100x30}
      - {series: 'logbook_sync_duration_seconds_bucket{instance="sick",le="+Inf"}', values: 0+100x30}
      - {series: 'logbook_sync_duration_seconds_bucket{instance="well",le="0.1"}', values: 0+995x30}
      - {series: 'logbook_sync_duration_seconds_bucket{instance="well",le="0.25"}', values: 0+1000x30}
      - {series: 'logbook_sync_duration_seconds_bucket{instance="well",le="+Inf"}', values: 0+1000x30}
    alert_rule_test:
      - alertname: LogbookSlowSyncs
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: sick, severity: warning}
            exp_annotations: {summary: One sync in a hundred takes over 100 ms.}

  - interval: 1m
    input_series:
      - {series: 'logbook_commit_duration_seconds_bucket{instance="sick",le="0.5"}', values: 0+90x30}
      - {series: 'logbook_commit_duration_seconds_bucket{instance="sick",le="1"}', values: 0+100x30}
      - {series: 'logbook_commit_duration_seconds_bucket{instance="sick",le="+Inf"}', values: 0+100x30}
      - {series: 'logbook_commit_duration_seconds_bucket{instance="well",le="0.5"}', values: 0+995x30}
      - {series: 'logbook_commit_duration_seconds_bucket{instance="well",le="1"}', values: 0+1000x30}
      - {series: 'logbook_commit_duration_seconds_bucket{instance="well",le="+Inf"}', values: 0+1000x30}
    alert_rule_test:
      - alertname: LogbookSlowWrites
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: sick, severity: warning}
            exp_annotations: {summary: One commit in a hundred takes over 500 ms.}

  - interval: 1m
    input_series:
      - {series: 'logbook_watch_lag_seconds{instance="sick"}', values: 0+60x30}
      - {series: 'logbook_watch_lag_seconds{instance="well"}', values: 2+0x30}
    alert_rule_test:
      - alertname: LogbookWatchLagging
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: sick, severity: warning}
            exp_annotations: {summary: A watcher is over a minute behind.}

  - interval: 1m
    input_series:
      - {series: 'logbook_background_failures_total{instance="sick"}', values: 0+1x30}
      - {series: 'logbook_background_failures_total{instance="well"}', values: 0+0x20 1+0x10}
    alert_rule_test:
      - alertname: LogbookBackgroundFailures
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: sick, severity: warning}
            exp_annotations: {summary: Background work keeps failing.}

  - interval: 1m
    input_series:
      - {series: 'logbook_backup_interval_seconds{instance="sick"}', values: 300+0x30}
      - {series: 'logbook_last_backup_timestamp_seconds{instance="sick"}', values: 0+0x30}
      - {series: 'logbook_backup_interval_seconds{instance="never"}', values: 300+0x30}
      - {series: 'logbook_backup_interval_seconds{instance="well"}', values: 3600+0x30}
      - {series: 'logbook_last_backup_timestamp_seconds{instance="well"}', values: 0+0x30}
      - {series: 'logbook_last_backup_timestamp_seconds{instance="unscheduled"}', values: 0+0x30}
    alert_rule_test:
      - alertname: LogbookBackupOverdue
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: sick, severity: warning}
            exp_annotations: {summary: There has been no backup for two intervals.}
          - exp_labels: {instance: never, severity: warning}
            exp_annotations: {summary: There has been no backup for two intervals.}

  - interval: 1m
    input_series:
      - {series: 'logbook_replica_lag_seconds{instance="sick"}', values: 0+60x30}
      - {series: 'logbook_replica_lag_seconds{instance="well"}', values: 0.002+0x30}
    alert_rule_test:
      - alertname: LogbookReplicaLagging
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: sick, severity: critical}
            exp_annotations: {summary: A replica cannot catch up with etcd.}

  - interval: 1m
    input_series:
      - {series: 'logbook_mirror_failing{instance="sick"}', values: 1+0x30}
      - {series: 'logbook_mirror_failing{instance="well"}', values: 0+0x25 1+0x5}
    alert_rule_test:
      - alertname: LogbookMirrorFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: sick, severity: warning}
            exp_annotations: {summary: A source is not being mirrored.}

  - interval: 1m
    input_series:
      - {series: 'logbook_mirror_incomplete{instance="sick"}', values: 1+0x30}
      - {series: 'logbook_mirror_incomplete{instance="well"}', values: 0+0x30}
    alert_rule_test:
      - alertname: LogbookMirrorIncomplete
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: sick, severity: warning}
            exp_annotations: {summary: A mirror has skipped a change of its source.}

  - interval: 1m
    input_series:
      - {series: 'logbook_series_dropped_total{instance="sick"}', values: 0+0x20 1+0x10}
      - {series: 'logbook_series_dropped_total{instance="well"}', values: 0+1x5 5+0x25}
    alert_rule_test:
      - alertname: LogbookEventsDropped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: sick, severity: warning}
            exp_annotations: {summary: A recorder has lost occurrences of Events.}
