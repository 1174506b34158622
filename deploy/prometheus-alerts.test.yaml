# For `promtool test rules`: each alert is silent at 10m, while all is well, and fires at 30m.
rule_files: [prometheus-alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="warden",instance="a"}', values: 1x10 0x30}
    alert_rule_test:
      - {alertname: WardenDown, eval_time: 10m}
      - alertname: WardenDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: warden, instance: a, severity: page}
            exp_annotations: {summary: 'a does not answer.'}
  - interval: 1m
    input_series:
      - {series: 'warden_part_up{instance="a",part="kafka"}', values: 1x10 0x30}
    alert_rule_test:
      - {alertname: WardenPartMissing, eval_time: 10m}
      - alertname: WardenPartMissing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: a, part: kafka, severity: page}
            exp_annotations: {summary: 'a cannot reach kafka.'}
  - interval: 1m
    input_series:
      - {series: 'warden_results_total{status="unknown"}', values: 0x25 1x15}
    alert_rule_test:
      - {alertname: WardenUnknownOutcome, eval_time: 10m}
      - alertname: WardenUnknownOutcome
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: 'An executor was lost with a job that may have run.'}
  - interval: 1m
    input_series:
      - {series: 'warden_lag_messages{group="intake"}', values: 900x10 20000x30}
    alert_rule_test:
      - {alertname: WardenFallsBehind, eval_time: 10m}
      - alertname: WardenFallsBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {group: intake, severity: page}
            exp_annotations: {summary: 'The group intake does not keep up.'}
  - interval: 1m
    input_series:
      - {series: warden_disk_low, values: 0x10 1x30}
    alert_rule_test:
      - {alertname: WardenDiskLow, eval_time: 10m}
      - alertname: WardenDiskLow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "The database's disk is down to its reserve."}
  - interval: 1m
    input_series:
      - {series: 'warden_executor_lag_messages{pool="default"}', values: 0 3 0 3 0x6 3x30}
    alert_rule_test:
      - {alertname: WardenJobsWait, eval_time: 10m}
      - alertname: WardenJobsWait
        eval_time: 30m
        exp_alerts:
          - exp_labels: {pool: default, severity: ticket}
            exp_annotations: {summary: 'The pool default needs more slots.'}
  - interval: 1m
    input_series:
      - {series: 'warden_results_total{status="expired"}', values: 4x25 5x15}
    alert_rule_test:
      - {alertname: WardenRequestsExpire, eval_time: 10m}
      - alertname: WardenRequestsExpire
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: 'Neither people nor an executor took a request in time.'}
  - interval: 1m
    input_series:
      - {series: 'warden_oldest_open_request_seconds{status="pending"}', values: 0+60x40}
    alert_rule_test:
      - {alertname: WardenApprovalWaits, eval_time: 10m}
      - alertname: WardenApprovalWaits
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: 'A request has waited for people for over ten minutes.'}
  - interval: 1m
    input_series:
      - {series: 'warden_outbox_entries{to="kafka"}', values: 9 4 9 4 9 4 9 4 9 4 9+1x30}
    alert_rule_test:
      - {alertname: WardenOutboxStuck, eval_time: 10m}
      - alertname: WardenOutboxStuck
        eval_time: 30m
        exp_alerts:
          - exp_labels: {to: kafka, severity: ticket}
            exp_annotations: {summary: 'Messages to kafka are not being delivered.'}
  - interval: 1m
    input_series:
      - {series: 'warden_rules_stale{instance="a"}', values: 0x10 1x30}
    alert_rule_test:
      - {alertname: WardenRulesStale, eval_time: 10m}
      - alertname: WardenRulesStale
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: a, severity: ticket}
            exp_annotations: {summary: 'a refused the new rules, and goes by older ones.'}
  - interval: 1m
    input_series:
      - {series: 'warden_executor_dropped_messages_total{instance="a"}', values: 0x25 1x15}
    alert_rule_test:
      - {alertname: WardenForgedJobs, eval_time: 10m}
      - alertname: WardenForgedJobs
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: a, severity: page}
            exp_annotations: {summary: 'a read a job that no known warden signed.'}
