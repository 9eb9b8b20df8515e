# promtool test rules scrub_test.yaml
# These tests span months, so they have one sample and one evaluation a day. The time starts at 0, and a day is 86400.
rule_files: [rules.yaml]
evaluation_interval: 1d
tests:
  - name: an overdue pool's alert fires throughout the next scrub, and resolves when that finishes
    interval: 1d
    input_series:
      - {series: 'truenas_pool_vdev_read_errors{pool="p"}', values: 0x60}
      - {series: 'truenas_pool_scrub_end_timestamp_seconds{pool="p"}', values: 0x51 _x3 4752000x5}
    alert_rule_test:
      - {alertname: TrueNASScrubOverdue, eval_time: 49d}
      - &overdue
        alertname: TrueNASScrubOverdue
        eval_time: 50d
        exp_alerts:
          - exp_labels: {pool: p, severity: warning}
            exp_annotations: {summary: Pool p has finished no scrub for over 49 days.}
      - {<<: *overdue, eval_time: 52d}
      - {<<: *overdue, eval_time: 54d}
      - {alertname: TrueNASScrubOverdue, eval_time: 56d}

  - name: a scrub that runs on time fires no alert
    interval: 1d
    input_series:
      - {series: 'truenas_pool_vdev_read_errors{pool="p"}', values: 0x60}
      - {series: 'truenas_pool_scrub_end_timestamp_seconds{pool="p"}', values: 0x41 _x5 4060800x13}
    alert_rule_test:
      - {alertname: TrueNASScrubOverdue, eval_time: 45d}
      - {alertname: TrueNASScrubOverdue, eval_time: 60d}

  - name: a resilver, a cancelled or paused scrub, or a gap of days in the scrapes does not restart the count
    interval: 1d
    input_series:
      - {series: 'truenas_pool_vdev_read_errors{pool="p"}', values: 0x19 _x5 0x30}
      - {series: 'truenas_pool_scrub_end_timestamp_seconds{pool="p"}', values: 0x10}
    alert_rule_test:
      - {alertname: TrueNASScrubOverdue, eval_time: 49d}
      - {<<: *overdue, eval_time: 50d}

  - name: a pool that was never scrubbed is counted from its first scrape
    interval: 1d
    input_series:
      - {series: 'truenas_pool_vdev_read_errors{pool="p"}', values: _x10 3x60}
    alert_rule_test:
      - {alertname: TrueNASScrubOverdue, eval_time: 59d}
      - {<<: *overdue, eval_time: 60d}

  - name: a pool that is only partly in scope, or no longer exists, fires no alert
    interval: 1d
    input_series:
      - {series: 'truenas_pool_healthy{pool="partial"}', values: 1x60}
      - {series: 'truenas_pool_vdev_read_errors{pool="removed"}', values: 0x10}
      - {series: 'truenas_pool_scrub_end_timestamp_seconds{pool="removed"}', values: 0x10}
    alert_rule_test:
      - {alertname: TrueNASScrubOverdue, eval_time: 60d}
