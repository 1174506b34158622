# The settings of `warden-executor serve`. A variable such as WARDEN_KAFKA overrides a line.
# A relative path starts beside this file. On a machine of its own it needs only executor.key too.

kafka: localhost:9092
url: http://127.0.0.1:8480

executor:
  key: executor.key

  # It runs only jobs that one of these has signed.
  warden_keys: ["{{warden_key}}"]

  # Whose jobs it takes, and how many at once.
  pools: [default]
  jobs: 5

  # Tools may mount only what lies beneath these folders.
  mounts: [{{executor_state}}data]

  # Where `warden doctor` finds no cgroup of its own, weaker limits can stand in.
  #accept_missing: [cgroups]

  # /metrics and the probes.
  #monitor_listen: 127.0.0.1:9481
