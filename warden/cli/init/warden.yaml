# The settings of `warden serve` and of the other commands. A variable such as WARDEN_KAFKA
# overrides a line. A relative path starts beside this file.

# The brokers, with commas between, and any librdkafka properties.
kafka: localhost:9092
#kafka_properties: {security.protocol: ssl, ssl.ca.location: /etc/warden/ca.pem}

# Any libpq connection string. Across a network, add sslmode=verify-full.
postgres: host=localhost dbname=warden user=warden

rules: rules.yaml

# Signs jobs and checkpoints. Executors know it by its public half.
signing_key: warden.key
audit_keys: ["{{warden_key}}"]

# Keep a copy of this file where whoever runs the database cannot change it.
checkpoint_file: {{warden_state}}checkpoints.jsonl

# Where it listens, and where people, commands and executors reach it.
# Before it listens beyond loopback, give it a certificate or a proxy.
listen: 127.0.0.1:8480
url: http://127.0.0.1:8480
#tls: {certificate: tls.pem, key: tls.key}

# /metrics and the probes. Agents must not reach this address.
#monitor_listen: 127.0.0.1:9480

# Agents with `auth: topic` need this: your word that the brokers enforce ACLs.
#topic_acls_enforced: true
