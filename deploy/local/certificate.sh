#!/bin/sh
# usage: certificate.sh FOLDER NAME [ADDRESS]
# Prints a new key and its certificate, whose subject is UID=NAME. Only one with an IP address can be
# a server's. The authority is FOLDER/ca.key, made at the first use, and FOLDER/ca.crt is its public part.
set -eu
umask 077
cd "$1"

command -v openssl >/dev/null || {
    echo "Kafka's logins need the openssl program: run 'make setup', or install openssl." >&2
    exit 1
}

issue() {
    openssl req -config /dev/null -x509 -days 36500 -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
        -noenc -keyout - "$@"
}

if [ ! -f ca.key ]; then
    issue -subj "/CN=warden dev" -addext basicConstraints=critical,CA:TRUE >ca.new
    openssl x509 -in ca.new -out ca.crt
    mv ca.new ca.key
fi
# Not CN, which is too short for the longest name of an agent.
issue -subj "/UID=$2" -CA ca.key -CAkey ca.key -addext basicConstraints=critical,CA:FALSE \
    ${3:+-addext "subjectAltName=IP:$3"}
