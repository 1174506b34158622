#!/bin/sh
# usage: check-sandbox.sh WARDEN
# Silent if `warden doctor` is content. Otherwise shows what it said, and offers its sysctl, if any.
set -eu
warden=$1

sandbox_works() {
    said=$(WARDEN_CONFIG='' "$warden" doctor 2>&1)
}

sandbox_works && exit
exec >&2
printf '\n%s\n\n' "$said"
fix=$(echo "$said" | sed -n 's/.*sudo sysctl \([a-z_.]*=[0-9]*\).*/\1/p' | head -n 1)
[ -n "$fix" ] || exit 1

sudo=sudo
[ "$(id -u)" != 0 ] || sudo=
cat <<EOF
This system forbids user namespaces, and warden runs no job without them.
This allows them until the next boot, for every program:

    ${sudo:+sudo }sysctl -w $fix

docs/install.md has a narrower and lasting way for Ubuntu.
EOF
if [ -t 0 ] && [ -t 1 ]; then
    printf 'Run that now? [y/N] '
    read -r answer || answer=
    case $answer in [yY] | [yY]es)
        PATH=$PATH:/usr/sbin $sudo sysctl -w "$fix"
        sandbox_works && exit
        echo "$said"
        exit 1
        ;;
    esac
fi
echo "Nothing was changed."
exit 1
