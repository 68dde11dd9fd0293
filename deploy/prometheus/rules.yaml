# Alerts on Fleetward itself. What its agents do is told through its own notifications.
# They expect one plane, scraped as the job `fleetward`.
groups:
  - name: fleetward
    rules:
      - alert: FleetwardDown
        expr: absent(up{job="fleetward"} == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No replica answers. Agents follow their outage rule.

      - alert: FleetwardKillSwitchStale
        expr: fleetward_kill_switch_fresh == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} may have missed a kill. Look at its link to the SQL store."

      - alert: FleetwardStoreUnreachable
        expr: min by (store) (fleetward_store_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "A replica cannot reach the {{ $labels.store }} store. `fleetward status` says why."

      - alert: FleetwardChecksUnrecorded
        expr: sum(rate(fleetward_checks_unrecorded_total[2m])) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: Checks cannot be written to the log, so the outage rule answers them.

      - alert: FleetwardStageStalled
        expr: |
          max by (stage) (fleetward_consumer_lag_records) > 0
            unless sum by (stage) (rate(fleetward_records_processed_total[2m])) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Records wait for the {{ $labels.stage }}, and no replica reads them."

      - alert: FleetwardStageFailing
        expr: sum by (stage) (rate(fleetward_stage_failures_total[2m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.stage }} keeps going back to its stored position. Its log says why."

      - alert: FleetwardNotificationsFailing
        expr: |
          sum(rate(fleetward_notifications_total{outcome!="sent"}[10m]))
            > sum(rate(fleetward_notifications_total{outcome="sent"}[10m]))
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: Most notifications fail, so escalations may reach nobody.

      - alert: FleetwardStageBehind
        expr: |
          max by (stage) (fleetward_consumer_lag_records)
            > 60 * (sum by (stage) (rate(fleetward_records_processed_total[5m])) > 0) + 100
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.stage }} has over a minute of work waiting."

      - alert: FleetwardChecksAheadOfDetectors
        expr: |
          sum(rate(fleetward_checks_ahead_of_detectors_total[5m]))
            > 0.01 * sum(rate(fleetward_check_seconds_count[5m]))
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of checks do not wait for the detectors, so a broken run may get further steps.

      - alert: FleetwardChecksSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(fleetward_check_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One check in a hundred takes over 250 ms.

      - alert: FleetwardKillSlow
        expr: |
          increase(fleetward_kill_propagation_seconds_sum[10m])
            > increase(fleetward_kill_propagation_seconds_count[10m])
        labels: { severity: warning }
        annotations:
          summary: "Kills took over a second to reach {{ $labels.instance }}, or its clock is ahead."

      - alert: FleetwardRecordsLost
        expr: |
          sum(increase(fleetward_records_skipped_total[15m])) > 0
            or sum(increase(fleetward_events_lost_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A record could not be read, or a sender's buffer overflowed. Some run has a gap.

      - alert: FleetwardEventsRejected
        expr: sum by (code) (rate(fleetward_events_rejected_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Gateways keep refusing events as {{ $labels.code }}."

      - alert: FleetwardRemediatorFailing
        expr: |
          sum(rate(fleetward_remediation_attempts_total{outcome="failed"}[10m]))
            > sum(rate(fleetward_remediation_attempts_total{outcome="done"}[10m]))
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Most calls to remediators fail. The `remediations` view says why.

      # Sweeps are ten minutes apart, which is too rare for FleetwardStageFailing.
      - alert: FleetwardRetentionFailing
        expr: sum(increase(fleetward_stage_failures_total{stage="retention"}[1h])) > 3
        labels: { severity: warning }
        annotations:
          summary: Sweeps keep failing, so content may be kept too long. A recorder's log says why.

      - alert: FleetwardConfigurationRefused
        expr: max(fleetward_config_refused) == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The configuration file has an error. An older one is in force, and a restart would fail.

      - alert: FleetwardSpansDropped
        expr: sum(rate(fleetward_spans_total{outcome!="exported"}[5m])) > 0
        for: 15m
        labels: { severity: info }
        annotations:
          summary: Spans are dropped. Look at the collector, or sample less.
