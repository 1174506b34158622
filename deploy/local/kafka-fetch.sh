#!/bin/sh
# Prints the folder that holds Apache Kafka's jars, after fetching them if the cache lacks them.
# Maven does the fetching, so the user's mirror and proxy settings apply.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=deploy/local/cache.sh
. "$here/cache.sh"

fetch() {
    command -v mvn >/dev/null || {
        echo "Maven is needed to fetch Kafka: run 'make setup', or install the package maven."
        return 1
    }
    echo "Fetching Apache Kafka (44 MB) with Maven into $1"
    cd "$1"
    cp "$here/kafka-pom.xml" pom.xml
    mvn --batch-mode --strict-checksums -Dmaven.repo.local="$1/repository" \
        org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
        -DincludeScope=runtime -DoutputDirectory="$1" >maven.log 2>&1 || {
        tail -n 12 maven.log
        echo "Maven could not fetch Kafka. A mirror or proxy goes into ~/.m2/settings.xml, or /etc/maven."
        return 1
    }
    LC_ALL=C sort "$here/kafka.sha256" >pinned
    sha256sum -- *.jar | LC_ALL=C sort | diff pinned - || {
        echo "These jars are not the pinned ones, and will not be used."
        return 1
    }
    rm -rf repository pom.xml maven.log pinned
}

cached "kafka-$(fingerprint <"$here/kafka.sha256")" fetch
