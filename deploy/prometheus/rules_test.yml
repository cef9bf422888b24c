# promtool test rules deploy/prometheus/rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 10s

tests:
  - name: a scenario fires at once, survives a move between workers, and then resolves
    interval: 10s
    input_series:
      - series: corewatch_alert_standing{instance="a", unit="u1", kind="scenario", subject="LOCA", priority="high"}
        values: _ 1 1 stale
      - series: corewatch_alert_standing{instance="b", unit="u1", kind="scenario", subject="LOCA", priority="high"}
        values: _x6 1 1 stale
    alert_rule_test:
      - { eval_time: 0s, alertname: CorewatchScenario }
      - eval_time: 10s
        alertname: CorewatchScenario
        exp_alerts: &loca
          - exp_labels: { unit: u1, subject: LOCA, priority: high }
            exp_annotations: { summary: "u1: scenario LOCA" }
      - { eval_time: 50s, alertname: CorewatchScenario, exp_alerts: *loca }
      - { eval_time: 70s, alertname: CorewatchScenario, exp_alerts: *loca }
      - { eval_time: 3m, alertname: CorewatchScenario }

  - name: each other kind has its rule
    interval: 10s
    input_series:
      - series: corewatch_alert_standing{unit="u1", kind="prognosis", subject="core_uncovery", priority="high"}
        values: "1"
      - series: corewatch_alert_standing{unit="u1", kind="safety-function", subject="inventory", priority="low"}
        values: "1"
      - series: corewatch_alert_standing{unit="u2", kind="sensor", subject="P", priority="low"}
        values: "1"
      - series: corewatch_alert_standing{unit="u3", kind="feed", subject="silent", priority="medium"}
        values: "1"
    alert_rule_test:
      - { eval_time: 0s, alertname: CorewatchScenario }
      - eval_time: 0s
        alertname: CorewatchPrognosis
        exp_alerts:
          - exp_labels: { unit: u1, subject: core_uncovery, priority: high }
            exp_annotations: { summary: "u1: core_uncovery is expected" }
      - eval_time: 0s
        alertname: CorewatchSafetyFunction
        exp_alerts:
          - exp_labels: { unit: u1, subject: inventory, priority: low }
            exp_annotations: { summary: "u1: safety function inventory is not green" }
      - eval_time: 0s
        alertname: CorewatchInstrument
        exp_alerts:
          - exp_labels: { unit: u2, subject: P, priority: low }
            exp_annotations: { summary: "u2: instrument P is not good" }
      - eval_time: 0s
        alertname: CorewatchFeed
        exp_alerts:
          - exp_labels: { unit: u3, subject: silent, priority: medium }
            exp_annotations: { summary: "u3: its feed is silent" }

  - name: a dead monitor is reported while its last alert still fires
    interval: 10s
    input_series:
      - series: corewatch_build_info{instance="a", bundle="x"}
        values: 1 1 stale
      - series: up{job="corewatch", instance="a"}
        values: 1 1 0x10
      - series: corewatch_alert_standing{instance="a", unit="u1", kind="scenario", subject="LOCA", priority="high"}
        values: 1 1 stale
    alert_rule_test:
      - { eval_time: 10s, alertname: CorewatchDown }
      - { eval_time: 1m, alertname: CorewatchScenario, exp_alerts: *loca }
      - eval_time: 1m
        alertname: CorewatchDown
        exp_alerts:
          - exp_labels: { priority: high }
            exp_annotations:
              summary: No worker answers. No unit is watched, and alerts that resolve now may still hold.
      - eval_time: 1m
        alertname: CorewatchWorkerDown
        exp_alerts:
          - exp_labels: { priority: medium, job: corewatch, instance: a }
            exp_annotations: { summary: Worker a does not answer }

  - name: one worker of two stops and leaves DNS, and later comes back at another address
    interval: 10s
    input_series:
      - { series: 'up{job="corewatch", instance="a"}', values: 1x90 }
      - { series: 'up{job="corewatch", instance="b"}', values: 1x5 0 stale }
      - { series: 'up{job="corewatch", instance="c"}', values: _x60 1x30 }
    alert_rule_test:
      - { eval_time: 1m, alertname: CorewatchWorkerDown }
      - eval_time: 9m
        alertname: CorewatchWorkerDown
        exp_alerts:
          - exp_labels: { priority: medium }
            exp_annotations: { summary: A worker that ran in the last hour is gone }
      - { eval_time: 11m, alertname: CorewatchWorkerDown }

  - name: a worker that is replaced is not missed, though both were listed for a moment
    interval: 10s
    input_series:
      - { series: 'up{job="corewatch", instance="a"}', values: 1x5 0 0 stale }
      - { series: 'up{job="corewatch", instance="b"}', values: _x7 1x30 }
    alert_rule_test:
      - { eval_time: 3m, alertname: CorewatchWorkerDown }

  - name: what a worker counted before its first scrape is reported, and then resolves
    interval: 10s
    input_series:
      - { series: 'process_start_time_seconds{instance="a"}', values: 0x500 }
      - { series: 'corewatch_build_info{instance="a"}', values: 1x500 }
      - { series: 'corewatch_rejected_total{instance="a", reason="not-json"}', values: 3x500 }
    promql_expr_test:
      - eval_time: 1m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="CorewatchRejecting"}', value: 1 }
      - { eval_time: 80m, expr: ALERTS, exp_samples: [] }

  - name: a busy, healthy monitor is quiet
    interval: 10s
    input_series:
      - { series: 'corewatch_build_info{instance="a", bundle="x"}', values: 1x120 }
      - { series: 'corewatch_build_info{instance="b", bundle="x"}', values: 1x120 }
      - { series: 'corewatch_ready{instance="a"}', values: 1x120 }
      - { series: 'corewatch_lag_records{partition="0"}', values: 2000x120 }
      - { series: corewatch_assessments_total, values: 0+10000x120 }
      - { series: 'corewatch_rejected_total{reason="not-json"}', values: 3x120 }
      - { series: corewatch_checkpoint_timestamp_seconds, values: 0+10x120 }
    promql_expr_test:
      - { eval_time: 20m, expr: ALERTS, exp_samples: [] }

  - name: an ailing monitor is not
    interval: 10s
    input_series:
      - { series: 'corewatch_build_info{instance="a", bundle="x"}', values: 1x120 }
      - { series: 'corewatch_build_info{instance="b", bundle="y"}', values: 1x120 }
      - { series: 'corewatch_ready{instance="a"}', values: 0x120 }
      - { series: 'corewatch_lag_records{partition="0"}', values: 2000x120 }
      - { series: corewatch_assessments_total, values: 0+100x120 }
      - { series: 'corewatch_rejected_total{reason="not-json"}', values: 0+1x120 }
      - { series: corewatch_checkpoint_timestamp_seconds, values: 0x120 }
    promql_expr_test:
      - eval_time: 20m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="CorewatchNotReady"}', value: 1 }
          - { labels: '{alertname="CorewatchFallingBehind"}', value: 1 }
          - { labels: '{alertname="CorewatchRejecting"}', value: 1 }
          - { labels: '{alertname="CorewatchCheckpointOld"}', value: 1 }
          - { labels: '{alertname="CorewatchMixedBundles"}', value: 1 }
