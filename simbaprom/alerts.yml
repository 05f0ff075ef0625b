# Alert rules for Simba. Nodes are compared by `namespace`, where there is such a
# label, and `name`. Add any other label that tells your stores apart.
groups:
  - name: simba
    rules:
      - alert: SimbaNoLeader
        expr: sum by (namespace, name) (simba_leadership) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Election {{ $labels.name }} has no leader."

      # Nodes are scraped at different times, so a handover can look like two leaders for a moment.
      - alert: SimbaTwoLeaders
        expr: sum by (namespace, name) (simba_leadership) > 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Election {{ $labels.name }} has {{ $value }} leaders. Do all nodes use the same store?"

      - alert: SimbaSessionNotLive
        expr: simba_session_state{state="live"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no live session in its store."

      # This also sees locks and partitions, of which the store keeps no such record.
      - alert: SimbaNodeLosesTerms
        expr: |
          sum by (namespace, instance) (increase(simba_revocations_total{reason=~"deadline_passed|session_expired|taken_over"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost terms."
      # Raise the 15 minutes for jobs that run longer.
      - alert: SimbaJobOverdue
        expr: time() - min by (namespace, name) (simba_job_due_timestamp_seconds) > 15 * 60
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.name }} was due over 15 minutes ago and has not succeeded."

      - alert: SimbaPartitionsUnowned
        expr: sum by (namespace, name) (simba_partitions_held) < max by (namespace, name) (simba_partitions)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Some partitions of {{ $labels.name }} have no owner."

  # These need the metrics of `simba serve`, which reads them from the store. So they
  # work when every node is down, and for `simba once`.
  - name: simba-store
    rules:
      - alert: SimbaRunFailed
        expr: max by (namespace, name) (simba_store_trouble{kind="failed"})
        labels: {severity: warning}
        annotations:
          summary: "The last run of {{ $labels.name }} failed. See simba history."
      # The counter catches a frequent job, whose next run soon ends the trouble.
      - alert: SimbaRunLost
        expr: |
          max by (namespace, name) (
            simba_store_trouble{kind=~"interrupted|missed"} or increase(simba_store_runs_total{outcome="interrupted"}[10m]) > 0
          )
        labels: {severity: warning}
        annotations:
          summary: "A run of {{ $labels.name }} was cut off or missed. See simba history."
      - alert: SimbaNothingRuns
        expr: max by (namespace, name, kind) (simba_store_trouble{kind=~"no_node|no_leader|cannot_start|overdue|hung|unowned"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} is not doing its work: {{ $labels.kind }}. See simba status."
      - alert: SimbaTermLost
        expr: max by (namespace, name) (simba_store_trouble{kind="lost_term"})
        labels: {severity: warning}
        annotations:
          summary: "The leader of {{ $labels.name }} crashed, or could not reach the store."
      - alert: SimbaLeaderFlapping
        expr: max by (namespace, name) (simba_store_trouble{kind="flapping"})
        labels: {severity: warning}
        annotations:
          summary: "The leader of {{ $labels.name }} keeps changing."
      # A rolling deploy that resizes a group takes a while.
      - alert: SimbaResizeStuck
        expr: max by (namespace, name) (simba_store_trouble{kind="count_mismatch"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The nodes of {{ $labels.name }} disagree on its number of partitions."
      - alert: SimbaStoreInTrouble
        expr: max by (namespace) (simba_store_trouble{kind=~"damaged|recovering"} or simba_store_up == 0)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The store cannot be read, has a damaged record, or keeps recovering. See simba doctor."
