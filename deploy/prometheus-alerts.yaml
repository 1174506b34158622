# Alerts for the metrics of docs/monitoring.md. They expect the scrape jobs `warden` and
# `warden-executor`. Every warden reports the same shared gauges, hence the max().
groups:
  - name: warden
    rules:
      - alert: WardenDown
        expr: up{job=~"warden|warden-executor"} == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: '{{ $labels.instance }} does not answer.'}
      - alert: WardenPartMissing
        expr: warden_part_up == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: '{{ $labels.instance }} cannot reach {{ $labels.part }}.'}
      - alert: WardenUnknownOutcome
        expr: sum(increase(warden_results_total{status="unknown"}[10m])) > 0
        labels: {severity: page}
        annotations: {summary: An executor was lost with a job that may have run.}
      - alert: WardenFallsBehind
        expr: max by (group) (warden_lag_messages) > 10000
        for: 5m
        labels: {severity: page}
        annotations: {summary: 'The group {{ $labels.group }} does not keep up.'}
      - alert: WardenDiskLow
        expr: max(warden_disk_low) > 0
        labels: {severity: page}
        annotations: {summary: "The database's disk is down to its reserve."}
      - alert: WardenJobsWait
        expr: max by (pool) (warden_executor_lag_messages) > 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: 'The pool {{ $labels.pool }} needs more slots.'}
      - alert: WardenRequestsExpire
        expr: sum(increase(warden_results_total{status="expired"}[10m])) > 0
        labels: {severity: ticket}
        annotations: {summary: Neither people nor an executor took a request in time.}
      - alert: WardenApprovalWaits
        expr: max(warden_oldest_open_request_seconds{status="pending"}) > 600
        labels: {severity: ticket}
        annotations: {summary: A request has waited for people for over ten minutes.}
      - alert: WardenOutboxStuck
        expr: max by (to) (warden_outbox_entries > 0 and resets(warden_outbox_entries[5m]) == 0)
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: 'Messages to {{ $labels.to }} are not being delivered.'}
      - alert: WardenRulesStale
        expr: warden_rules_stale == 1
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: '{{ $labels.instance }} refused the new rules, and goes by older ones.'}
      - alert: WardenForgedJobs
        expr: increase(warden_executor_dropped_messages_total[10m]) > 0
        labels: {severity: page}
        annotations: {summary: '{{ $labels.instance }} read a job that no known warden signed.'}
