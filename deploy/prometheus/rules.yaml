# Alert rules for truenas-facade's `metrics` route, for Prometheus 2.42 or later. docs/monitoring.md describes them.
# A failed scrape removes every series, so keep_firing_for keeps an alert from resolving because of it.
groups:
  - name: truenas
    rules:
      - alert: TrueNASDatasetNearQuota
        expr: truenas_dataset_used_bytes / truenas_dataset_quota_bytes > 0.8
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.dataset }} uses {{ $value | humanizePercentage }} of its quota."

      - alert: TrueNASDatasetNearRefquota
        # Before 25.10 there is no referenced. usedbydataset equals it, except that it is lower for a clone.
        expr: >-
          (truenas_dataset_referenced_bytes or truenas_dataset_used_by_dataset_bytes)
          / truenas_dataset_refquota_bytes > 0.8
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.dataset }} uses {{ $value | humanizePercentage }} of its refquota."

      - alert: TrueNASPoolUnhealthy
        expr: truenas_pool_healthy == 0
        for: 5m
        keep_firing_for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Pool {{ $labels.pool }} is not healthy."

      # CORE reports no pool sizes, so there the ratio is that of the pool's root dataset.
      - record: pool:truenas_allocated:ratio
        expr: >-
          truenas_pool_allocated_bytes / truenas_pool_size_bytes
          or max without (dataset, type) (
            truenas_dataset_used_bytes{dataset!~".*/.*"} / (truenas_dataset_used_bytes + truenas_dataset_available_bytes)
          )

      - alert: TrueNASPoolFillingUp
        expr: >-
          pool:truenas_allocated:ratio > 0.85
          or (pool:truenas_allocated:ratio > 0.6 and predict_linear(pool:truenas_allocated:ratio[6h], 24 * 3600) > 1)
        for: 1h
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Pool {{ $labels.pool }} is filling up: {{ $value | humanizePercentage }} is allocated."

      # The time since which no scrub is known to have finished. ZFS reports only the last scan, so during a
      # scrub and after a resilver or a cancelled scrub, this rule repeats its own last value. Without one, it
      # starts at the current time. The vdev series exists only if the scope has the whole pool, and so its scans.
      - record: pool:truenas_last_scrub:timestamp_seconds
        expr: >-
          (
            truenas_pool_scrub_end_timestamp_seconds
            or last_over_time(pool:truenas_last_scrub:timestamp_seconds[7d])
            or truenas_pool_vdev_read_errors * 0 + time()
          )
          and truenas_pool_vdev_read_errors

      - alert: TrueNASScrubOverdue
        # TrueNAS's default threshold is 35 days. A weekly schedule adds up to 7, and 7 are left for the scrub itself.
        expr: time() - pool:truenas_last_scrub:timestamp_seconds > 49 * 86400
        keep_firing_for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Pool {{ $labels.pool }} has finished no scrub for over 49 days."

      - alert: TrueNASScrapeFailing
        expr: up{job=~"truenas.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Job {{ $labels.job }} cannot scrape {{ $labels.instance }}, so its storage is not monitored."
