# Try it in two terminals, and stop the one that leads:
#
#   simba agent --config examples/agent/agent.yaml
simba:
  # A SQLite file on this host. For several hosts, set SIMBA_STORE or put a URL here.
  store: local
  jobs:
    # No schedule: kept running on the leader.
    relay:
      command: |
        echo "relaying to $TARGET with token $SIMBA_TOKEN"
        exec sleep 86400
      environment:
        TARGET: ${RELAY_TARGET:orders}
      grace: 20s

    # A list is a program and its arguments, with no shell.
    heartbeat:
      fixed-rate: 10s
      command: [df, -h, .]
      directory: /tmp

    # Once a night, whichever node leads then.
    report:
      cron: "30 2 * * *"
      zone: Europe/London
      attempts: 3
      timeout: 1h
      command: echo "report for $SIMBA_SCHEDULED_AT, attempt $SIMBA_ATTEMPT"

    # One run for each partition, spread over the nodes.
    billing:
      fixed-delay: 30s
      partitions: 4
      even: true
      command: echo "billing part $SIMBA_PARTITION of $SIMBA_PARTITIONS"
