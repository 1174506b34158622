#!/bin/sh
# usage: kafka-secured.sh FOLDER PORT CONTROLLER_PORT KEYS [PROPERTY=VALUE...]
# kafka.sh with logins. Both listeners want a certificate that KEYS/ca.crt has signed, and what no ACL
# allows is refused. A relative KEYS starts in FOLDER.
# With no replica to fall back on, a write is on disk before it is acknowledged.
set -eu
folder=$1 port=$2 controller_port=$3 keys=$4
shift 4
# shellcheck disable=SC2016 # Kafka expands it
exec sh "$(dirname "$0")/kafka.sh" "$folder" "$port" "$controller_port" \
    "listeners=SSL://127.0.0.1:$port,CONTROLLER://127.0.0.1:$controller_port" \
    "advertised.listeners=SSL://127.0.0.1:$port" \
    listener.security.protocol.map=SSL:SSL,CONTROLLER:SSL \
    inter.broker.listener.name=SSL \
    ssl.client.auth=required \
    ssl.keystore.type=PEM "ssl.keystore.location=$keys/broker.pem" \
    ssl.truststore.type=PEM "ssl.truststore.location=$keys/ca.crt" \
    'ssl.principal.mapping.rules=RULE:^UID=(.*)$/$1/' \
    authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer \
    'super.users=User:broker;User:operator' \
    log.flush.interval.messages=1 "$@"
