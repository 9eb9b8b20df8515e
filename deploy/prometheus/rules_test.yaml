# promtool test rules rules_test.yaml
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: the quota alert needs a quota, over 80% of it, and outlasts a failed scrape
    interval: 1m
    input_series:
      - {series: 'truenas_dataset_used_bytes{dataset="p/a"}', values: 80 90 stale _x3 90 10x20}
      - {series: 'truenas_dataset_quota_bytes{dataset="p/a"}', values: 100 100 stale _x3 100x21}
      - {series: 'truenas_dataset_used_bytes{dataset="p/no-quota"}', values: 1000x30}
    alert_rule_test:
      - {alertname: TrueNASDatasetNearQuota, eval_time: 0m}
      - &quota
        alertname: TrueNASDatasetNearQuota
        eval_time: 1m
        exp_alerts:
          - exp_labels: {dataset: p/a, severity: warning}
            exp_annotations: {summary: p/a uses 90% of its quota.}
      - {<<: *quota, eval_time: 4m}
      - {alertname: TrueNASDatasetNearQuota, eval_time: 20m}

  - name: the refquota alert uses referenced, or else usedbydataset, and ignores snapshots and other limits
    interval: 1m
    input_series:
      - {series: 'truenas_dataset_refquota_bytes{dataset="p/new"}', values: "100"}
      - {series: 'truenas_dataset_referenced_bytes{dataset="p/new"}', values: "90"}
      - {series: 'truenas_dataset_refquota_bytes{dataset="p/old"}', values: "100"}
      - {series: 'truenas_dataset_used_by_dataset_bytes{dataset="p/old"}', values: "85"}
      - {series: 'truenas_dataset_refquota_bytes{dataset="p/below"}', values: "100"}
      - {series: 'truenas_dataset_used_by_dataset_bytes{dataset="p/below"}', values: "80"}
      - {series: 'truenas_dataset_used_bytes{dataset="p/below"}', values: "500"}
      - {series: 'truenas_dataset_available_bytes{dataset="p/below"}', values: "1"}
      - {series: 'truenas_dataset_referenced_bytes{dataset="p/no-refquota"}', values: "1000"}
    alert_rule_test:
      - alertname: TrueNASDatasetNearRefquota
        eval_time: 0m
        exp_alerts:
          - exp_labels: {dataset: p/new, severity: warning}
            exp_annotations: {summary: p/new uses 90% of its refquota.}
          - exp_labels: {dataset: p/old, severity: warning}
            exp_annotations: {summary: p/old uses 85% of its refquota.}

  - name: a pool must be unhealthy for 5 minutes
    interval: 1m
    input_series:
      - {series: 'truenas_pool_healthy{pool="degraded"}', values: 0x10}
      - {series: 'truenas_pool_healthy{pool="recovered"}', values: 0x3 1x6}
    alert_rule_test:
      - {alertname: TrueNASPoolUnhealthy, eval_time: 4m}
      - alertname: TrueNASPoolUnhealthy
        eval_time: 5m
        exp_alerts:
          - exp_labels: {pool: degraded, severity: critical}
            exp_annotations: {summary: Pool degraded is not healthy.}

  - name: a pool is filling up above 85%, or above 60% if it will be full in a day
    interval: 1m
    input_series:
      - {series: 'truenas_pool_size_bytes{pool="full"}', values: 1000x60}
      - {series: 'truenas_pool_allocated_bytes{pool="full"}', values: 900x60}
      - {series: 'truenas_pool_size_bytes{pool="growing"}', values: 1000x70}
      - {series: 'truenas_pool_allocated_bytes{pool="growing"}', values: 610+1x70}
      - {series: 'truenas_pool_size_bytes{pool="new"}', values: 1000x70}
      - {series: 'truenas_pool_allocated_bytes{pool="new"}', values: 0+1x70}
      # The pool's own sizes take precedence over those of its root dataset.
      - {series: 'truenas_pool_size_bytes{pool="steady"}', values: 1000x70}
      - {series: 'truenas_pool_allocated_bytes{pool="steady"}', values: 850x70}
      - {series: 'truenas_dataset_used_bytes{pool="steady",dataset="steady",type="FILESYSTEM"}', values: 99x70}
      - {series: 'truenas_dataset_available_bytes{pool="steady",dataset="steady",type="FILESYSTEM"}', values: 1x70}
      - {series: 'truenas_dataset_used_bytes{pool="core",dataset="core",type="FILESYSTEM"}', values: 95x70}
      - {series: 'truenas_dataset_available_bytes{pool="core",dataset="core",type="FILESYSTEM"}', values: 5x70}
      - {series: 'truenas_dataset_used_bytes{pool="core2",dataset="core2/a",type="FILESYSTEM"}', values: 95x70}
      - {series: 'truenas_dataset_available_bytes{pool="core2",dataset="core2/a",type="FILESYSTEM"}', values: 5x70}
    alert_rule_test:
      - {alertname: TrueNASPoolFillingUp, eval_time: 59m}
      - alertname: TrueNASPoolFillingUp
        eval_time: 62m
        exp_alerts:
          - exp_labels: {pool: full, severity: warning}
            exp_annotations: {summary: "Pool full is filling up: 90% is allocated."}
          - exp_labels: {pool: growing, severity: warning}
            exp_annotations: {summary: "Pool growing is filling up: 67.2% is allocated."}
          - exp_labels: {pool: core, severity: warning}
            exp_annotations: {summary: "Pool core is filling up: 95% is allocated."}

  - name: a scrape of a truenas job must fail for 5 minutes
    interval: 1m
    input_series:
      - {series: 'up{job="truenas-red",instance="facade"}', values: 0x5 1}
      - {series: 'up{job="truenas-blue",instance="facade"}', values: 1 0 1x4}
      - {series: 'up{job="node",instance="host"}', values: 0x6}
    alert_rule_test:
      - {alertname: TrueNASScrapeFailing, eval_time: 4m}
      - alertname: TrueNASScrapeFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: truenas-red, instance: facade, severity: critical}
            exp_annotations: {summary: "Job truenas-red cannot scrape facade, so its storage is not monitored."}
      - {alertname: TrueNASScrapeFailing, eval_time: 6m}
