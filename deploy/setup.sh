#!/bin/sh
# usage: setup.sh [demo] [test] [lint] [bench] [machine]
# Installs what building needs and the system lacks, and the same for each purpose named.
set -eu
cd "$(dirname "$0")/.."
# shellcheck source=deploy/local/cache.sh
. deploy/local/cache.sh

python=/usr/bin/python3 # the one that jobs see in their sandbox
purposes=" $* "
missing=

wanted() { case $purposes in *" $1 "*) ;; *) return 1 ;; esac }
program() { command -v "$1"; }
library() { pkg-config --exists "$1"; }
java_17() { [ "$(java -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p')" -ge 17 ]; }
postgres() { program initdb || ls /usr/lib/postgresql/*/bin/initdb; }
static_busybox() { program busybox && ! ldd "$(program busybox)"; }
libfuzzer() { find "$("$1" -print-resource-dir)/" -name 'libclang_rt.fuzzer*' | grep .; }
wasm_builtins() { ls "$("$1" -print-resource-dir)"/lib/wasi/*builtins*; }
is_ubuntu() { grep -qs '^ID.*ubuntu' /etc/os-release; }

# need PACKAGE CHECK...: notes the package as missing unless the check passes.
need() {
    package=$1
    shift
    "$@" >/dev/null 2>&1 || missing="$missing $package"
}

# Each version formats and warns a little differently. The code is held to 14, which Debian 12 and
# Ubuntu 24.04 both have; elsewhere the system's own has to do.
has_clang_14() { grep -qsE '^(VERSION|UBUNTU)_CODENAME=(bookworm|noble)$' /etc/os-release; }
need_clang() {
    if has_clang_14; then
        need "$1-14" program "$1-14"
    else
        need "$1" program "$1"
    fi
}

find_missing() {
    need gcc program cc
    need libc6-dev test -e /usr/include/stdio.h
    need pkg-config program pkg-config
    need librdkafka-dev library rdkafka
    need libpcre2-dev library libpcre2-8
    need libpq-dev library libpq
    need libpg-query-dev test -e /usr/include/pg_query.h
    need libmicrohttpd-dev library libmicrohttpd
    need libgnutls28-dev library gnutls
    need libyaml-dev library yaml-0.1
    need libjson-c-dev library json-c
    need libcjose-dev test -e /usr/include/cjose/jws.h
    need libsodium-dev library libsodium
    need nettle-dev library nettle
    need libcurl4-openssl-dev library libcurl
    need libhttp-parser-dev test -e /usr/include/http_parser.h
    need ca-certificates test -e /etc/ssl/certs/ca-certificates.crt
    need libseccomp-dev library libseccomp
    need libarchive-dev library libarchive
    need zlib1g-dev library zlib
    need libwebsockets-dev library libwebsockets
    need tzdata test -e /usr/share/zoneinfo/Europe/Paris
    if wanted demo || wanted test; then
        need default-jre-headless java_17
        need maven program mvn
        need postgresql postgres
        need kcat program kcat
        need python3 test -x $python
    fi
    if wanted test || wanted lint; then
        need libcmocka-dev library cmocka
        need python3-venv $python -c 'import ensurepip'
        need git program git
        need curl program curl
        need openssl program openssl
        need python3-pip $python -c 'import pip'
    fi
    if wanted test; then
        need shfmt program shfmt
        need ripgrep program rg
        need default-jdk-headless program javac
        need golang-go program go
        need cargo program cargo
        need netbase test -e /etc/services
        need tinyproxy-bin program tinyproxy
        need pgbouncer test -x /usr/sbin/pgbouncer
        need dpkg-dev program dpkg-shlibdeps
        need groff-base program groff
        need systemd program systemd-analyze
        need apparmor test -x /sbin/apparmor_parser
        need runsc program runsc
        need crun program crun
        need_clang clang
        need_clang lld
        need wasi-libc test -e /usr/include/wasm32-wasi/stdio.h
        if has_clang_14; then
            need libclang-rt-14-dev libfuzzer clang-14
            need libclang-rt-14-dev-wasm32 wasm_builtins clang-14
        else
            need libclang-rt-dev libfuzzer clang
            need libclang-rt-dev-wasm32 wasm_builtins clang
        fi
    fi
    if wanted test && ! is_ubuntu; then
        need chromium-headless-shell program chromium-headless-shell
        need qemu-system-x86 program qemu-system-x86_64
        need busybox-static static_busybox
        need e2fsprogs test -x /sbin/mke2fs
        need lz4 program lz4
    fi
    if wanted bench; then
        need bubblewrap program bwrap
    fi
    if wanted machine; then
        need debootstrap test -x /usr/sbin/debootstrap
        need openssh-client program ssh
        need podman program podman
        need runc test -x /usr/sbin/runc
    fi
    if wanted lint; then
        need_clang clang-format
        need_clang clang-tidy
        need shellcheck program shellcheck
    fi
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif program sudo >/dev/null; then
        sudo "$@"
    else
        echo "That takes root, and there is no sudo here. Install them as root, then try again." >&2
        return 1
    fi
}

install_missing() {
    if ! program apt-get >/dev/null; then
        echo "Set-up can install packages only on Debian and Ubuntu. Install what your system has" >&2
        echo "in place of these, then try again:$missing" >&2
        return 1
    fi
    echo "Installing these packages with apt-get, as root. It can take a few minutes."
    echo "${missing# }" | fold -s -w 76 | sed 's/^/    /'
    # shellcheck disable=SC2086 # a word for each package
    as_root sh deploy/install-packages.sh $missing
}

make_venv() {
    echo "Installing the Python packages of tests/requirements.txt into $1"
    $python -m venv "$1"
    "$1/bin/python" -m pip install --quiet --disable-pip-version-check -r tests/requirements.txt
}

# Ubuntu's chromium package is a snap, which Playwright cannot drive.
fetch_chromium() {
    echo "Fetching Playwright's Chromium, and installing the packages that it needs"
    as_root "$venv/bin/python" -B -m playwright install-deps chromium-headless-shell
    "$venv/bin/python" -m playwright install chromium-headless-shell
}

find_missing
[ -z "$missing" ] || install_missing

if ! echo 'int n;' | ${CC:-cc} -ftrivial-auto-var-init=zero -fsyntax-only -xc - 2>/dev/null; then
    echo "warden needs gcc 12 or later, as in Debian 12 and Ubuntu 24.04." >&2
    exit 1
fi
maven=
if wanted demo || wanted test; then
    # Beside the other downloads. A job in the background would ignore Ctrl-C.
    env --default-signal=INT deploy/local/kafka-fetch.sh >/dev/null &
    maven=$!
fi
if wanted test || wanted lint; then
    key=$({ $python --version && cat tests/requirements.txt; } | fingerprint)
    venv=$(cached "venv-$key" make_venv)
    mkdir -p build
    ln -sfn "$venv" build/venv
fi
if wanted test; then
    deploy/conda/fetch.sh wasmer >/dev/null ||
        echo "Going on without Wasmer: the tests of isolation: wasm will be skipped." >&2
    deploy/conda/fetch.sh checkers >/dev/null ||
        echo "Going on without Compose and actionlint: their tests will be skipped." >&2
    deploy/conda/fetch.sh kubernetes >/dev/null ||
        echo "Going on without Kubernetes: the tests of examples/kubesleuth will be skipped." >&2
    deploy/promtool-fetch.sh >/dev/null ||
        echo "Going on without promtool: the tests of metrics and alerts will be skipped." >&2
    deploy/npm/fetch.sh mcp >/dev/null ||
        echo "Going on without MCP's TypeScript packages: their tests will be skipped." >&2
    deploy/npm/fetch.sh axe >/dev/null ||
        echo "Going on without axe-core: the tests of accessibility will be skipped." >&2
    deploy/npm/fetch.sh oidc >/dev/null ||
        echo "Going on without oidc-provider: the tests of single sign-on will be skipped." >&2
fi
if wanted test && is_ubuntu; then
    cached "chromium-$key" fetch_chromium >/dev/null
fi
[ -z "$maven" ] || wait "$maven"
