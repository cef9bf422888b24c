groups:
  # The engine has applied its delays and deadbands, so these rules add none. They drop the
  # worker's labels and outlast a short gap, so a unit that moves between workers alerts once.
  - name: corewatch-plant
    rules:
      - alert: CorewatchScenario
        expr: max by (unit, subject, priority) (corewatch_alert_standing{kind="scenario"})
        keep_firing_for: 1m
        annotations:
          summary: "{{ $labels.unit }}: scenario {{ $labels.subject }}"
      - alert: CorewatchPrognosis
        expr: max by (unit, subject, priority) (corewatch_alert_standing{kind="prognosis"})
        keep_firing_for: 1m
        annotations:
          summary: "{{ $labels.unit }}: {{ $labels.subject }} is expected"
      - alert: CorewatchSafetyFunction
        expr: max by (unit, subject, priority) (corewatch_alert_standing{kind="safety-function"})
        keep_firing_for: 1m
        annotations:
          summary: "{{ $labels.unit }}: safety function {{ $labels.subject }} is not green"
      - alert: CorewatchInstrument
        expr: max by (unit, subject, priority) (corewatch_alert_standing{kind="sensor"})
        keep_firing_for: 1m
        annotations:
          summary: "{{ $labels.unit }}: instrument {{ $labels.subject }} is not good"
      - alert: CorewatchFeed
        expr: max by (unit, subject, priority) (corewatch_alert_standing{kind="feed"})
        keep_firing_for: 1m
        annotations:
          summary: "{{ $labels.unit }}: its feed is {{ $labels.subject }}"

  - name: corewatch-monitor
    rules:
      # This fires before the plant's alerts, which vanish with the monitor, can resolve.
      - alert: CorewatchDown
        expr: absent(corewatch_build_info)
        for: 30s
        labels: { priority: high }
        annotations:
          summary: No worker answers. No unit is watched, and alerts that resolve now may still hold.
      # A stopped container leaves DNS, and so has no `up` at all. Only the count shows it.
      - alert: CorewatchWorkerDown
        expr: >-
          up{job="corewatch"} == 0
          or max_over_time(count(up{job="corewatch"} == 1)[1h:10s]) > count(up{job="corewatch"})
        for: 30s
        labels: { priority: medium }
        annotations:
          summary: >-
            {{ with $labels.instance }}Worker {{ . }} does not answer
            {{- else }}A worker that ran in the last hour is gone{{ end }}
      - alert: CorewatchNotReady
        expr: corewatch_ready == 0
        for: 30s
        labels: { priority: high }
        annotations:
          summary: "Worker {{ $labels.instance }} cannot work; its /-/ready says why"
      - alert: CorewatchFallingBehind
        expr: >-
          sum(corewatch_lag_records) > 100
          and sum(corewatch_lag_records) > 30 * sum(rate(corewatch_assessments_total[1m]))
        for: 1m
        labels: { priority: high }
        annotations:
          summary: More than 30 s of work is waiting, so alerts come late
      # What a worker counts before its first scrape is no `increase`, hence the second term.
      - alert: CorewatchRejecting
        expr: >-
          count by (reason) (
            increase(corewatch_rejected_total[5m]) > 0
            or corewatch_rejected_total > 0 and on (instance) time() - process_start_time_seconds < 300
          )
        labels: { priority: low }
        annotations:
          summary: "Records are being rejected as {{ $labels.reason }}"
      - alert: CorewatchCheckpointOld
        expr: time() - min(corewatch_checkpoint_timestamp_seconds) > 600
        labels: { priority: medium }
        annotations:
          summary: A partition has had no checkpoint for 10 minutes
      - alert: CorewatchMixedBundles
        expr: count(count by (bundle) (corewatch_build_info)) > 1
        for: 15m
        labels: { priority: low }
        annotations:
          summary: The workers run different bundles
