#!/bin/sh
# usage: kafka.sh FOLDER PORT CONTROLLER_PORT [PROPERTY=VALUE...]
# Becomes a single Kafka broker on loopback, with its data in FOLDER. It has no authentication
# unless the properties give it some.
# Ports may change from run to run, and the last run may have been killed at any point.
# Several make one cluster if they get the same KAFKA_CLUSTER_ID, and properties to match.
set -eu
jars=$(sh "$(dirname "$0")/kafka-fetch.sh")
port=$2 controller_port=$3
mkdir -p "$1"
cd "$1"
shift 3

command -v java >/dev/null || {
    echo "Kafka needs Java 17 or later: run 'make setup', or install default-jre-headless." >&2
    exit 1
}

# Held until the last process of this run has gone.
exec 8>lock
flock --wait 60 8 || {
    echo "Another Kafka still uses $PWD." >&2
    exit 1
}

# A static quorum, because a dynamic one would store the controller's port with the data.
# The broker's session is how long a start after a crash waits.
cat >server.properties <<EOF
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:$controller_port
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$controller_port
advertised.listeners=PLAINTEXT://127.0.0.1:$port
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
log.dirs=data
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.min.session.timeout.ms=1000
group.initial.rebalance.delay.ms=0
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
log.cleaner.dedupe.buffer.size=8388608
EOF
printf '%s\n' "$@" >>server.properties

# Java reads file names by the locale. Compiling less starts sooner, and runs slower.
export LC_ALL=C.UTF-8 CLASSPATH="$jars/*"
set -- java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
    -XX:+ExitOnOutOfMemoryError -Dorg.slf4j.simpleLogger.defaultLogLevel=warn \
    -Dorg.slf4j.simpleLogger.showDateTime=true \
    -Dorg.slf4j.simpleLogger.dateTimeFormat="yyyy-MM-dd'T'HH:mm:ss.SSSXXX"

if [ ! -d data ]; then
    rm -rf data.new
    sed 's/^log\.dirs=.*/log.dirs=data.new/' server.properties >format.properties
    cluster=${KAFKA_CLUSTER_ID:-$(head -c 16 /dev/urandom | basenc --base64url | tr -d =)}
    "$@" kafka.tools.StorageTool format --cluster-id="$cluster" --config format.properties
    rm format.properties
    mv data.new data
fi
exec "$@" kafka.Kafka server.properties
