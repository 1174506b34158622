"""Ordinary programs work in a sandbox, and bring none of the host's credentials with them."""

import os
import shutil

import pytest

from harness.jobs import MIB, USERS, mount, only_as, shell, stdout
from harness.node import node
from harness.programs import need
from harness.sites import Site

DEFAULTS = {"processes": 64, "disk": 64 * MIB}  # those of a rule file
NO_JAVA = {"microvm": "the tests' image has no Java and no git"}


@pytest.fixture(scope="module")
def executor(host, authority):
    path = f"{node().parent}:{os.environ['PATH']}"
    return host.start({"SSL_CERT_FILE": authority[0], "PATH": path})


@pytest.mark.every_level
def test_it_has_names_of_services_and_the_usual_temporary_folders(executor):
    script = """
        set -e
        python3 -c 'import socket as s; print(s.getservbyname("https"), s.getprotobyname("tcp"))'
        for folder in /tmp /var/tmp /dev/shm; do mktemp -p $folder >/dev/null; done
        ls -A /var/tmp | wc -l
    """
    for _ in range(2 if executor.level == "container" else 1):  # the next job finds none of it
        assert stdout(executor.run(shell(script))) == "443 6\n1\n"


def test_var_tmp_counts_towards_the_disk(executor):
    report = executor.run(shell("head -c 2M /dev/zero >/var/tmp/f"), disk=MIB)
    assert report["output"]["limit"] == "disk"


@pytest.mark.every_level(**NO_JAVA)
def test_git_has_an_author_until_something_else_names_one(executor):
    script = """
        commit() { git commit -q --allow-empty -m m && git log -1 --format='%an <%ae>'; }
        git init -q . && commit && EMAIL=tool@example.com commit
        git config user.name Own && git config user.email own@example.com && commit
    """
    assert stdout(executor.run(shell(script))).splitlines() == [
        "job <job@warden.invalid>",
        "job <tool@example.com>",
        "Own <own@example.com>",
    ]


def test_programs_find_their_settings_but_no_file_that_may_hold_a_password(executor):
    need("mvn")
    script = """
        set -e
        mvn -v | grep -c 'Apache Maven'
        openssl req -x509 -nodes -newkey ed25519 -subj /CN=a -keyout key -out certificate 2>log
        ls /etc/maven/settings.xml /etc/ssl/private /etc/pip.conf /etc/npmrc 2>log | wc -l
    """
    assert stdout(executor.run(shell(script), **DEFAULTS)) == "1\n0\n"


JAVA = """
    cat >Get.java <<'END'
    import java.net.*;
    class Get {
        public static void main(String[] urls) throws Exception {
            for (String url : urls)
                try {
                    byte[] body = URI.create(url).toURL().openStream().readAllBytes();
                    System.out.println(new String(body));
                } catch (java.io.IOException refusal) {
                    System.out.println("refused");
                }
        }
    }
    END
    javac Get.java && java Get $URLS
"""
NODE = """
    cat >get.mjs <<'END'
    import http from 'http';
    import https from 'https';
    import {text} from 'stream/consumers';
    const get = (url) => new Promise((answer, fail) => (url.startsWith('https') ? https : http)
        .get(url, (got) => got.statusCode == 200 ? answer(text(got)) : fail(got.resume()))
        .on('error', fail));
    const fetched = (url) => fetch(url).then((got) => got.ok ? got.text() : Promise.reject());
    for (const url of process.argv.slice(2)) {
        const both = await Promise.all([get, fetched].map((by) => by(url).catch(() => 'refused')));
        console.log([...new Set(both)].join());
    }
    END
    node get.mjs $URLS
"""


@only_as(USERS[0])
@pytest.mark.parametrize("script", [JAVA, NODE], ids=["java", "node"])
def test_it_goes_through_the_proxy_and_trusts_the_executor_s_authority(
    host, executor, authority, site, plain_site, script
):
    need("javac")
    with Site(authority[1], "127.0.0.2") as other:
        # Java tells a server no name that lacks a dot, so the proxy would refuse that.
        named = f"https://localhost:{site.port}/a" if script is NODE else site.url
        granted = [site.url, named, f"{plain_site.url}/b?c"]
        urls = [*granted, "http://127.0.0.1:8001/", other.url, "http://elsewhere.invalid/"]
        network = [site.at, f"localhost:{site.port}", plain_site.at]
        report = executor.run(
            shell(script),
            network=[*network, {"door": 8001, "to": plain_site.url}],
            env={
                "URLS": " ".join(urls),
                "NODE_OPTIONS": "--no-warnings",
                "JAVA_TOOL_OPTIONS": "-Da",
            },
            **DEFAULTS,
        )
    assert stdout(report).split() == ["hello"] * 4 + ["refused"] * 2
    assert [each.split()[0] for each in report["output"]["refused"]] == [
        other.at,
        "elsewhere.invalid:80",
    ]
    assert other.greetings == [] and "/b?c" in [each.path for each in plain_site.requests]


@only_as(USERS[0])
def test_java_trusts_the_system_s_authorities_or_else_the_executor_s(host, executor, site):
    need("javac")
    job = shell("keytool -list -storepass changeit -keystore /etc/ssl/certs/java/* | grep -c Entry")
    grant = {"network": [site.at], **DEFAULTS}
    assert int(stdout(executor.run(job, **grant))) == 1
    assert int(stdout(host.start({"SSL_CERT_FILE": None}).run(job, **grant))) > 1


@only_as(USERS[0])
def test_node_still_reaches_a_server_of_its_own_and_moves_large_bodies(host, executor, site):
    script = f"""
        node -e "
        const server = require('net').createServer((peer) => peer.end('own')).listen(async () => {{
            require('net').connect(server.address().port).on('data', (b) => console.log('' + b));
            await fetch('{site.url}', {{method: 'POST', body: 'x'.repeat(3e6)}});
            console.log((await (await fetch('{site.url}/large')).text()).length);
            server.close();
        }})"
    """
    site.routes["/large"] = lambda request: request.answer(b"x" * 5_000_000)
    report = executor.run(shell(script), network=[site.at], **DEFAULTS)
    assert stdout(report).split() == ["own", "5000000"]
    assert len(site.requests[0].body) == 3_000_000


@pytest.mark.every_level(**NO_JAVA, gvisor="Java takes a minute on its ptrace platform")
def test_java_fits_the_default_limits(executor):
    need("javac")
    assert stdout(executor.run(shell(JAVA), **DEFAULTS)) == ""


@only_as(USERS[0])
def test_go_and_rust_are_found_wherever_they_are_installed(host, executor):
    need("go"), need("cargo")
    script = """
        echo 'package a; func A() {}' >a.go && go build a.go && go list fmt
        cargo init -q --name a && cargo run -q --offline
    """
    assert stdout(executor.run(shell(script), **DEFAULTS)) == "fmt\nHello, world!\n"


def home_with_toolchains(host):
    """Laid out as rustup and nvm do it, with scripts for the programs."""
    home = host.folder()
    rust, nvm = ".rustup/toolchains/stable", ".nvm/versions/node/v99"
    for name, content in {
        ".cargo/bin/rustup": "exit 1",
        ".cargo/credentials.toml": "canary",
        ".rustup/settings.toml": 'version = "12"\ndefault_toolchain = "stable"\n',
        f"{rust}/bin/rustc": 'cat "$(dirname "$(realpath "$0")")/../lib/rustlib/name"',
        f"{rust}/lib/rustlib/name": "own rustc\n",
        f"{nvm}/bin/node": "echo own node",
        f"{nvm}/bin/ls": "echo own ls",
        f"{nvm}/include/node/node.h": "",
        f"{nvm}/etc/npmrc": "canary",
        ".local/bin/go": "echo own go",
        ".local/bin/deploy": "canary",
        ".local/pkg/tool/link": "",
    }.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content)
        (home / name).chmod(0o755)
    (home / ".cargo/bin/rustc").symlink_to("rustup")
    (home / nvm / "lib").symlink_to(home / ".cargo")
    host.own(home)
    folders = [f"{home}/{each}/bin" for each in (".cargo", nvm, ".local")]
    return home, {"HOME": home, "RUSTUP_HOME": None, "PATH": ":".join([*folders, "/usr/bin"])}


@pytest.mark.every_level(microvm="it has its own programs", unconfined="it has /usr alone")
def test_a_toolchain_in_a_home_folder_comes_read_only_and_alone(host):
    home, env = home_with_toolchains(host)
    script = f"""
        rustc; node; ls -d /usr
        grep -Rls canary /job/tools {home}
        go version 2>&1 | grep own
        touch /job/tools/rust/bin/new /job/tools/bin/new 2>&1 | grep -c 'cannot touch'
    """
    seen = stdout(host.start(env).run(shell(script)))
    assert seen.splitlines() == ["own rustc", "own node", "/usr", "2"]


def test_a_secret_in_a_toolchain_keeps_jobs_from_starting(host):
    home, env = home_with_toolchains(host)
    secret = home / ".rustup/toolchains/stable/lib/token"
    secret.write_text("a-long-enough-token")
    host.own(home)
    executor = host.start(env | {"WARDEN_EXECUTOR_SECRETS": f"{{token: {{file: {secret}}}}}"})
    assert 'would give a job the file of the secret "token"' in executor.run(shell(":"))["reason"]


def test_a_toolchain_that_has_gone_stops_no_job(host):
    home, env = home_with_toolchains(host)
    executor = host.start(env)
    assert stdout(executor.run(shell("rustc"))) == "own rustc\n"
    shutil.rmtree(home / ".rustup")
    for _ in range(3):  # beyond the sandboxes that were built ahead
        assert stdout(executor.run(shell("node"), mounts=[mount(host.folder())])) == "own node\n"
