# promtool test rules rules.test.yaml
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  # One replica down is no page, and all of them is.
  - interval: 1m
    input_series:
      - { series: 'up{job="fleetward",instance="a"}', values: 0x20 }
      - { series: 'up{job="fleetward",instance="b"}', values: 1x9 0x10 }
    promql_expr_test:
      - expr: ALERTS{alertname="FleetwardDown",alertstate="firing"}
        eval_time: 9m
        exp_samples: []
      - expr: ALERTS{alertname="FleetwardDown",alertstate="firing"}
        eval_time: 12m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="FleetwardDown",alertstate="firing",severity="critical"}' }

  # A replica out of touch with the kill switch.
  - interval: 1m
    input_series:
      - { series: 'fleetward_kill_switch_fresh{instance="a"}', values: 1x4 0x5 }
    promql_expr_test:
      - expr: ALERTS{alertname="FleetwardKillSwitchStale",alertstate="firing"}
        eval_time: 4m
        exp_samples: []
      - expr: ALERTS{alertname="FleetwardKillSwitchStale",alertstate="firing"}
        eval_time: 7m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="FleetwardKillSwitchStale",alertstate="firing",severity="critical",instance="a"}' }

  # A lost store pages once, however many replicas miss it.
  - interval: 1m
    input_series:
      - { series: 'fleetward_store_up{store="log",instance="a"}', values: 0x5 }
      - { series: 'fleetward_store_up{store="log",instance="b"}', values: 0x5 }
      - { series: 'fleetward_store_up{store="sql",instance="a"}', values: 1x5 }
    promql_expr_test:
      - expr: ALERTS{alertname="FleetwardStoreUnreachable",alertstate="firing"}
        eval_time: 3m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="FleetwardStoreUnreachable",alertstate="firing",severity="critical",store="log"}' }

  # A blip of unrecorded checks is no page, and a spell is.
  - interval: 1m
    input_series:
      - { series: 'fleetward_checks_unrecorded_total', values: 0 0 5x8 10+5x10 }
    promql_expr_test:
      - expr: ALERTS{alertname="FleetwardChecksUnrecorded",alertstate="firing"}
        eval_time: 4m
        exp_samples: []
      - expr: ALERTS{alertname="FleetwardChecksUnrecorded",alertstate="firing"}
        eval_time: 18m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="FleetwardChecksUnrecorded",alertstate="firing",severity="critical"}' }

  # A stage with no worker is stalled, and an idle or a busy one is not.
  - interval: 1m
    input_series:
      - { series: 'fleetward_consumer_lag_records{stage="detector"}', values: 3x10 }
      - { series: 'fleetward_consumer_lag_records{stage="ingest"}', values: 0x10 }
      - { series: 'fleetward_records_processed_total{stage="ingest"}', values: 0x10 }
      - { series: 'fleetward_consumer_lag_records{stage="recorder"}', values: 500x10 }
      - { series: 'fleetward_records_processed_total{stage="recorder"}', values: 0+60000x10 }
    promql_expr_test:
      - expr: ALERTS{alertname="FleetwardStageStalled",alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="FleetwardStageStalled",alertstate="firing",severity="critical",stage="detector"}' }
      - expr: ALERTS{alertname="FleetwardStageBehind",alertstate="firing"}
        eval_time: 10m
        exp_samples: []

  # A stage that reads and fails, over and over.
  - interval: 1m
    input_series:
      - { series: 'fleetward_stage_failures_total{stage="gate"}', values: 0+100x10 }
      - { series: 'fleetward_stage_failures_total{stage="recorder"}', values: 0x5 1x4 }
    promql_expr_test:
      - expr: ALERTS{alertname="FleetwardStageFailing",alertstate="firing"}
        eval_time: 8m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="FleetwardStageFailing",alertstate="firing",severity="critical",stage="gate"}' }

  # A backlog is judged by the time that it will take.
  - interval: 1m
    input_series:
      - { series: 'fleetward_consumer_lag_records{stage="recorder"}', values: 90000x15 }
      - { series: 'fleetward_records_processed_total{stage="recorder"}', values: 0+60000x15 }
    promql_expr_test:
      - expr: ALERTS{alertname="FleetwardStageBehind",alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="FleetwardStageBehind",alertstate="firing",severity="warning",stage="recorder"}' }
      - expr: ALERTS{alertname="FleetwardStageStalled",alertstate="firing"}
        eval_time: 15m
        exp_samples: []

  # Checks that outrun the detectors.
  - interval: 1m
    input_series:
      - { series: 'fleetward_check_seconds_count', values: 0+1000x25 }
      - { series: 'fleetward_checks_ahead_of_detectors_total', values: 0+1x10 60+50x14 }
    promql_expr_test:
      - expr: ALERTS{alertname="FleetwardChecksAheadOfDetectors",alertstate="firing"}
        eval_time: 10m
        exp_samples: []
      - expr: ALERTS{alertname="FleetwardChecksAheadOfDetectors",alertstate="firing"}
        eval_time: 25m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="FleetwardChecksAheadOfDetectors",alertstate="firing",severity="warning"}' }

  # Slow checks.
  - interval: 1m
    input_series:
      - { series: 'fleetward_check_seconds_bucket{le="0.128"}', values: 0+100x15 1590+90x19 }
      - { series: 'fleetward_check_seconds_bucket{le="0.512"}', values: 0+100x35 }
      - { series: 'fleetward_check_seconds_bucket{le="+Inf"}', values: 0+100x35 }
    promql_expr_test:
      - expr: ALERTS{alertname="FleetwardChecksSlow",alertstate="firing"}
        eval_time: 15m
        exp_samples: []
      - expr: ALERTS{alertname="FleetwardChecksSlow",alertstate="firing"}
        eval_time: 35m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="FleetwardChecksSlow",alertstate="firing",severity="warning"}' }

  # One slow kill is enough.
  - interval: 1m
    input_series:
      - { series: 'fleetward_kill_propagation_seconds_count{instance="a"}', values: 0 0 1x3 }
      - { series: 'fleetward_kill_propagation_seconds_sum{instance="a"}', values: 0 0 4x3 }
      - { series: 'fleetward_kill_propagation_seconds_count{instance="b"}', values: 0 0 1x3 }
      - { series: 'fleetward_kill_propagation_seconds_sum{instance="b"}', values: 0 0 0.01x3 }
    promql_expr_test:
      - expr: ALERTS{alertname="FleetwardKillSlow",alertstate="firing"}
        eval_time: 4m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="FleetwardKillSlow",alertstate="firing",severity="warning",instance="a"}' }

  # One lost record is enough.
  - interval: 1m
    input_series:
      - { series: 'fleetward_records_skipped_total{stage="gate"}', values: 0x3 1x30 }
      - { series: 'fleetward_events_lost_total', values: 0x25 9x8 }
    promql_expr_test:
      - expr: ALERTS{alertname="FleetwardRecordsLost",alertstate="firing"}
        eval_time: 5m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="FleetwardRecordsLost",alertstate="firing",severity="warning"}' }
      - expr: ALERTS{alertname="FleetwardRecordsLost",alertstate="firing"}
        eval_time: 24m
        exp_samples: []
      - expr: ALERTS{alertname="FleetwardRecordsLost",alertstate="firing"}
        eval_time: 28m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="FleetwardRecordsLost",alertstate="firing",severity="warning"}' }

  # Events that keep being refused.
  - interval: 1m
    input_series:
      - { series: 'fleetward_events_rejected_total{code="invalid"}', values: 0+3x15 }
      - { series: 'fleetward_events_rejected_total{code="forbidden"}', values: 0 1x14 }
    promql_expr_test:
      - expr: ALERTS{alertname="FleetwardEventsRejected",alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="FleetwardEventsRejected",alertstate="firing",severity="warning",code="invalid"}' }

  # A remediator that fails more often than not.
  - interval: 1m
    input_series:
      - { series: 'fleetward_remediation_attempts_total{outcome="failed"}', values: 0+1x30 }
      - { series: 'fleetward_remediation_attempts_total{outcome="done"}', values: 0+9x10 90x19 }
    promql_expr_test:
      - expr: ALERTS{alertname="FleetwardRemediatorFailing",alertstate="firing"}
        eval_time: 10m
        exp_samples: []
      - expr: ALERTS{alertname="FleetwardRemediatorFailing",alertstate="firing"}
        eval_time: 30m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="FleetwardRemediatorFailing",alertstate="firing",severity="warning"}' }

  # A configuration that was not taken.
  - interval: 1m
    input_series:
      - { series: 'fleetward_config_refused{instance="a"}', values: 0x3 1x5 }
    promql_expr_test:
      - expr: ALERTS{alertname="FleetwardConfigurationRefused",alertstate="firing"}
        eval_time: 4m
        exp_samples: []
      - expr: ALERTS{alertname="FleetwardConfigurationRefused",alertstate="firing"}
        eval_time: 7m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="FleetwardConfigurationRefused",alertstate="firing",severity="warning"}' }

  # Spans that are dropped, and not those that are exported.
  - interval: 1m
    input_series:
      - { series: 'fleetward_spans_total{outcome="exported"}', values: 0+900x40 }
      - { series: 'fleetward_spans_total{outcome="overflowed"}', values: 0x20 9+9x19 }
    promql_expr_test:
      - expr: ALERTS{alertname="FleetwardSpansDropped",alertstate="firing"}
        eval_time: 20m
        exp_samples: []
      - expr: ALERTS{alertname="FleetwardSpansDropped",alertstate="firing"}
        eval_time: 40m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="FleetwardSpansDropped",alertstate="firing",severity="info"}' }

  # One failed notification is no page, and a spell of them is.
  - interval: 1m
    input_series:
      - { series: 'fleetward_notifications_total{outcome="failed"}', values: 0 1x19 2+1x19 }
      - { series: 'fleetward_notifications_total{outcome="sent"}', values: 0x40 }
    promql_expr_test:
      - expr: ALERTS{alertname="FleetwardNotificationsFailing",alertstate="firing"}
        eval_time: 17m
        exp_samples: []
      - expr: ALERTS{alertname="FleetwardNotificationsFailing",alertstate="firing"}
        eval_time: 40m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="FleetwardNotificationsFailing",alertstate="firing",severity="critical"}' }

  # One failed sweep is no alert, and one every ten minutes is.
  - interval: 1m
    input_series:
      - { series: 'fleetward_stage_failures_total{stage="retention"}', values: 0x9 1x69 2x9 3x9 4x9 5x9 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing",alertname!="FleetwardDown"}
        eval_time: 60m
        exp_samples: []
      - expr: ALERTS{alertstate="firing",alertname!="FleetwardDown"}
        eval_time: 115m
        exp_samples:
          - { value: 1, labels: 'ALERTS{alertname="FleetwardRetentionFailing",alertstate="firing",severity="warning"}' }
