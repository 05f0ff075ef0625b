rule_files: [../alerts.yml]
evaluation_interval: 1m
tests:
  - name: a handover is quiet, but a lasting gap or overlap is not
    interval: 1m
    input_series:
      - {series: 'simba_leadership{name="report",instance="a"}', values: 1 0 0 0 0 0 0 0 1 1 1 1}
      - {series: 'simba_leadership{name="report",instance="b"}', values: 0 0 1 1 0 0 0 0 1 1 1 1}
      - {series: 'simba_leadership{name="report",instance="c",namespace="test"}', values: 1x11}
    alert_rule_test:
      - {eval_time: 1m, alertname: SimbaNoLeader}
      - {eval_time: 3m, alertname: SimbaTwoLeaders}
      - {eval_time: 8m, alertname: SimbaTwoLeaders}
      - eval_time: 7m
        alertname: SimbaNoLeader
        exp_alerts:
          - exp_labels: {name: report, severity: critical}
            exp_annotations: {summary: Election report has no leader.}
      - eval_time: 11m
        alertname: SimbaTwoLeaders
        exp_alerts:
          - exp_labels: {name: report, severity: critical}
            exp_annotations: {summary: "Election report has 2 leaders. Do all nodes use the same store?"}

  - name: a session that stays down
    interval: 1m
    input_series:
      - {series: 'simba_session_state{state="live",instance="a"}', values: 1 0 1 0 0 0}
      - {series: 'simba_session_state{state="closed",instance="a"}', values: 0x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: SimbaSessionNotLive}
      - eval_time: 5m
        alertname: SimbaSessionNotLive
        exp_alerts:
          - exp_labels: {instance: a, state: live, severity: warning}
            exp_annotations: {summary: a has no live session in its store.}

  - name: a job that is due and does not succeed
    interval: 1m
    input_series:
      - {series: 'simba_job_due_timestamp_seconds{name="stuck"}', values: 60x20}
      - {series: 'simba_job_due_timestamp_seconds{name="fine"}', values: 60+60x20}
    alert_rule_test:
      - {eval_time: 15m, alertname: SimbaJobOverdue}
      - eval_time: 17m
        alertname: SimbaJobOverdue
        exp_alerts:
          - exp_labels: {name: stuck, severity: warning}
            exp_annotations: {summary: Job stuck was due over 15 minutes ago and has not succeeded.}

  - name: partitions without an owner
    interval: 1m
    input_series:
      - {series: 'simba_partitions{name="billing",instance="a"}', values: 4x15}
      - {series: 'simba_partitions_held{name="billing",instance="a"}', values: 2x15}
      - {series: 'simba_partitions_held{name="billing",instance="b"}', values: 2x6 1x8}
    alert_rule_test:
      - {eval_time: 6m, alertname: SimbaPartitionsUnowned}
      - eval_time: 14m
        alertname: SimbaPartitionsUnowned
        exp_alerts:
          - exp_labels: {name: billing, severity: warning}
            exp_annotations: {summary: Some partitions of billing have no owner.}
