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

  - name: a failed run, whoever leads by then, and under once
    interval: 1m
    input_series:
      - {series: 'simba_store_trouble{name="backup",kind="failed"}', values: _ 1 1 stale}
    alert_rule_test:
      - {eval_time: 0m, alertname: SimbaRunFailed}
      - eval_time: 2m
        alertname: SimbaRunFailed
        exp_alerts:
          - exp_labels: {name: backup, severity: warning}
            exp_annotations: {summary: "The last run of backup failed. See simba history."}
      - {eval_time: 3m, alertname: SimbaRunFailed}

  - name: a leader that is killed in mid-run, although the next run completes
    interval: 1m
    input_series:
      - {series: 'simba_store_runs_total{name="sweep",outcome="interrupted"}', values: 0 0 1x20}
      - {series: 'simba_store_runs_total{name="poll",outcome="cancelled"}', values: 0 0 1x20}
      - {series: 'simba_store_trouble{name="sweep",kind="lost_term"}', values: _ _ 1 1}
    alert_rule_test:
      - {eval_time: 1m, alertname: SimbaRunLost}
      - eval_time: 3m
        alertname: SimbaRunLost
        exp_alerts:
          - exp_labels: {name: sweep, severity: warning}
            exp_annotations: {summary: "A run of sweep was cut off or missed. See simba history."}
      - {eval_time: 15m, alertname: SimbaRunLost}
      - eval_time: 3m
        alertname: SimbaTermLost
        exp_alerts:
          - exp_labels: {name: sweep, severity: warning}
            exp_annotations: {summary: "The leader of sweep crashed, or could not reach the store."}

  - name: a program that is missing on every host, but not a restart
    interval: 1m
    input_series:
      - {series: 'simba_store_trouble{name="report",kind="cannot_start"}', values: 1x5}
      - {series: 'simba_store_trouble{name="relay",kind="no_node"}', values: _ _ 1 stale}
    alert_rule_test:
      - eval_time: 3m
        alertname: SimbaNothingRuns
        exp_alerts:
          - exp_labels: {name: report, kind: cannot_start, severity: critical}
            exp_annotations: {summary: "report is not doing its work: cannot_start. See simba status."}

  - name: a leader that flaps, and a node that loses terms
    interval: 1m
    input_series:
      - {series: 'simba_store_trouble{name="relay",kind="flapping"}', values: 1x3}
      - {series: 'simba_revocations_total{reason="deadline_passed",kind="lock",instance="a"}', values: 0 0 1 1}
      - {series: 'simba_revocations_total{reason="stopped",kind="lock",instance="b"}', values: 0 1 2 3}
    alert_rule_test:
      - eval_time: 1m
        alertname: SimbaLeaderFlapping
        exp_alerts:
          - exp_labels: {name: relay, severity: warning}
            exp_annotations: {summary: "The leader of relay keeps changing."}
      - eval_time: 3m
        alertname: SimbaNodeLosesTerms
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a has lost terms."}

  - name: a resize that does not end, and a store that cannot be read
    interval: 1m
    input_series:
      - {series: 'simba_store_trouble{name="billing",kind="count_mismatch"}', values: 1x40}
      - {series: 'simba_store_up', values: 1 0x5 1x34}
    alert_rule_test:
      - {eval_time: 20m, alertname: SimbaResizeStuck}
      - eval_time: 31m
        alertname: SimbaResizeStuck
        exp_alerts:
          - exp_labels: {name: billing, severity: warning}
            exp_annotations: {summary: "The nodes of billing disagree on its number of partitions."}
      - eval_time: 4m
        alertname: SimbaStoreInTrouble
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The store cannot be read, has a damaged record, or keeps recovering. See simba doctor."}
      - {eval_time: 10m, alertname: SimbaStoreInTrouble}
