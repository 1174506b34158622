#!/bin/sh
# usage: install-packages.sh PACKAGE...
# The part of set-up that runs as root.
set -eu
export DEBIAN_FRONTEND=noninteractive

no_cluster=/etc/postgresql-common/createcluster.d/warden-setup.conf
no_start=
log=$(mktemp)
trap 'rm -f "$no_cluster" "$log" $no_start' EXIT
trap 'exit 1' HUP INT TERM

# The package postgresql would create a cluster and start it at every boot. We run our own.
case " $* " in *" postgresql "*)
    (umask 022 && mkdir -p ${no_cluster%/*} && echo 'create_main_cluster = false' >$no_cluster)
    ;;
esac

# The package pgbouncer would start a service, now and at every boot. The tests run their own.
case " $* " in *" pgbouncer "*)
    if [ ! -e /usr/sbin/policy-rc.d ]; then
        no_start=/usr/sbin/policy-rc.d
        # shellcheck disable=SC2016 # that script expands it
        printf '#!/bin/sh\ncase " $* " in *" pgbouncer"*) exit 101 ;; esac\n' >$no_start
        chmod 755 $no_start
    fi
    ;;
esac

# One broken source fails the update, and the packages may well come from the others.
apt-get --quiet update >"$log" 2>&1 || true
apt-get --quiet -o DPkg::Lock::Timeout=300 install --yes --no-remove --no-install-recommends "$@" \
    </dev/null >>"$log" 2>&1 || {
    tail -n 30 "$log" >&2
    echo "apt-get could not install: $*" >&2
    exit 1
}
case " $* " in *" pgbouncer "*)
    update-rc.d pgbouncer disable >>"$log" 2>&1 || echo "pgbouncer may start at boot; disable it." >&2
    ;;
esac
