"""`make install` and `make deb` from a clone, which is removed before anything installed runs."""

import os
import shutil
from types import SimpleNamespace

import pytest

from harness import BIN, ROOT, Process, json_lines, need, run

PYTHON = {"tool_name": "python", "parameters": {"code": "print(1+1)"}}
DELETE = {"tool_name": "delete_file", "parameters": {"path": "/data/important_file.txt"}}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The clone is of the last commit, and gets the programs that are built already."""
    need("dpkg-shlibdeps")
    top = tmp_path_factory.mktemp("install")
    clone, prefix, package = top / "clone", top / "prefix", top / "warden.deb"
    run("git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), clone, check=True)
    shutil.copytree(BIN, clone / "build/bin")
    built = [f"--assume-old=build/bin/{program.name}" for program in BIN.iterdir()]

    def make(*words):
        env = {"MAKEFLAGS": None, "DPKG_DEB_COMPRESSOR_LEVEL": 1}
        run("make", *built, *words, cwd=clone, env=env, umask=0o077, timeout=600, check=True)

    make("install", f"PREFIX={prefix}")
    shutil.copytree(prefix, top / "emptied", symlinks=True)
    make("uninstall", f"PREFIX={top}/emptied")
    make("deb")
    next(clone.glob("build/warden_*.deb")).rename(package)
    shutil.rmtree(clone)
    run("dpkg-deb", "--raw-extract", package, top / "unpacked", check=True)
    return SimpleNamespace(top=top, prefix=prefix, package=package, unpacked=top / "unpacked")


def test_every_program_is_installed_and_knows_nothing_of_the_source_tree(made):
    for root in made.prefix, made.unpacked / "usr":
        for program in BIN.iterdir():
            assert bytes(ROOT) + b"/" not in (root / "lib/warden" / program.name).read_bytes()
        assert [path for path in root.rglob("*") if not path.stat().st_mode & 0o004] == []
    scripts = made.prefix / "lib/warden/deploy"
    assert "Example" in run(scripts / "local/microvm-image.sh", "--help", check=True).stdout


def test_uninstall_leaves_no_file(made):
    assert [path for path in (made.top / "emptied").rglob("*") if not path.is_dir()] == []


@pytest.mark.parametrize("root", ["prefix", "unpacked/usr"])
def test_exec_runs_a_job(made, tmp_path, root):
    warden = made.top / root / "bin/warden"
    run(warden, "init", cwd=tmp_path, check=True)
    options = ("--rules", "rules.yaml", "--agent", "assistant")
    done = run(warden, "exec", *options, input=PYTHON, cwd=tmp_path, check=True)
    assert json_lines(done.stdout)[0]["output"]["stdout"] == "2\n"


def test_systemd_accepts_the_units_with_their_programs_and_man_pages(made):
    units = sorted((made.prefix / "lib/systemd/system").iterdir())
    assert [unit.name for unit in units] == sorted(
        path.name for path in (ROOT / "deploy/systemd").glob("warden*")
    )
    done = run(need("systemd-analyze"), "verify", "--man=no", *units, check=True)
    assert "warden" not in done.stderr
    for unit in units:
        name, section = unit.read_text().split("Documentation=man:")[1].split(")")[0].split("(")
        assert (made.prefix / f"share/man/man{section}/{name}.{section}").exists()


@pytest.mark.parametrize("root", ["prefix", "unpacked/usr"])
def test_dev_takes_a_request_through_approval(made, tmp_path, root):
    env = {"PATH": f"{made.top}/{root}/bin:{os.environ['PATH']}"}
    dev = Process(["warden", "dev"], tmp_path / "dev.log", env, cwd=tmp_path)

    def shell(line, **options):
        script = f". .warden/env; {line}"
        return json_lines(run("sh", "-ec", script, env=env, cwd=tmp_path, **options).stdout)

    try:
        dev.wait_for_log("Ready in")
        [result] = shell("warden submit --agent assistant --wait", input=PYTHON)
        assert result["output"]["stdout"] == "2\n"
        file = tmp_path / ".warden/data/important_file.txt"
        file.touch()
        shell("warden submit --agent assistant >&2", input=DELETE, check=True)
        [waiting] = dev.wait_until(lambda: shell("warden approvals list --json"), "a prompt")
        assert file.exists()
        shell(f"warden approvals approve {waiting['id']} >&2", check=True)
        dev.wait_until(lambda: not file.exists(), "the file is deleted")
    finally:
        dev.stop()


def test_the_package_names_its_libraries_and_conffiles(made):
    depends = run("dpkg-deb", "--field", made.package, "Depends", check=True).stdout
    libraries = (
        "libc6 (>=",
        "librdkafka1",
        "libpq5",
        "libseccomp2",
        "libpg-query",
        "libgnutls",
        "libcjose",
    )
    assert [name for name in libraries if name not in depends] == []
    in_etc = (path for path in (made.unpacked / "etc").rglob("*") if path.is_file())
    listed = (made.unpacked / "DEBIAN/conffiles").read_text().split()
    assert listed and set(listed) == {f"/{path.relative_to(made.unpacked)}" for path in in_etc}


AS_AN_OPERATOR = """
as() { user=$1; shift; setpriv --reuid $user --regid $user --init-groups --no-new-privs "$@"; }
refused() { if "$@"; then exit 1; fi; }

cp /etc/group /run/group
dpkg --no-triggers --install "$PACKAGE"
refused ls /etc/systemd/system/*.wants/warden*

cp /etc/group /run/group.new
cp /run/group /etc/group
refused warden init --system # with no groups it takes back what it wrote
test -z "$(ls /etc/warden)"
cp /run/group.new /etc/group
warden init --system

cd /etc/warden
as warden cat warden.yaml warden.key rules.yaml >/dev/null
as warden-executor cat executor.yaml executor.key >/dev/null
for file in executor.yaml executor.key assistant.key; do refused as warden cat $file; done
for file in warden.yaml warden.key assistant.key; do refused as warden-executor cat $file; done
refused as warden touch rules.yaml

# What StateDirectory and ProtectSystem do.
install -d -m 700 -o warden-executor -g warden-executor /var/lib/warden-executor \
    /var/lib/warden-executor/data
mount -o remount,bind,ro /usr
as warden warden topics --config warden.yaml
echo '{"tool_name": "write_file", "parameters": {"path": "a", "content": "b"}}' |
    as warden-executor warden exec --rules rules.yaml --agent assistant
test "$(cat /var/lib/warden-executor/data/a)" = b
mount -o remount,bind,rw /usr

dpkg --no-triggers --purge warden
refused ls /usr/lib/warden
test -s warden.key
"""

if os.geteuid() == 0:

    def test_dpkg_installs_it_and_each_user_reads_only_its_own_files(made, tmp_path):
        script = ROOT / "tests/system/harness/private_root.sh"
        env = {"PACKAGE": made.package, "PATH": "/usr/sbin:/usr/bin"}
        argv = ["unshare", "--mount", script, tmp_path, ROOT, AS_AN_OPERATOR]
        run(*argv, env=env, cwd="/", check=True)
