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
