simba:
  # A SQLite file in the user's state directory. SIMBA_STORE overrides it.
  store: local
  session:
    lease-duration: 5s
  jobs:
    report:
      cron: ${REPORT_CRON:*/10 * * * * *}
    billing:
      fixed-delay: 5s
      even: true
