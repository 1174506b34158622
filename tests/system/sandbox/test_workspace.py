"""A session's workspace: it lasts, is capped, expires, and is nobody else's."""

import os
import time
from pathlib import Path

import pytest

from harness.jobs import MIB, mount, python, shell, status_of, stdout
from harness.programs import wait_for

WAIT_FOR_GO = "touch /data/up; until [ -e /data/go ]; do sleep 0.02; done"
RELEASED = Path(__file__).parents[1] / "release" / "workspace"
NOT_KEPT = "Its changes to the workspace were not kept"


class Shelf:
    """A folder of workspaces, and one executor that uses it."""

    def __init__(self, host):
        self.host, self.folder = host, host.folder()
        self.executor = self.start()

    def start(self, **env):
        return self.host.start(env={"WARDEN_EXECUTOR_WORKSPACES": str(self.folder), **env})

    def send(self, run, on=None, expires_ms=600_000, **grant):
        run = shell(run) if isinstance(run, str) else run
        (on or self.executor).send(run, workspace={"expires_ms": expires_ms}, **grant)

    def run(self, run, on=None, **grant):
        self.send(run, on, **grant)
        return (on or self.executor).report()

    def hold(self, script, **grant):
        """Leaves a job running after `script`. Returns the file that lets it end."""
        data = self.host.folder()
        self.send(f"{script}; {WAIT_FOR_GO}", mounts=[mount(data, write=True)], **grant)
        wait_for((data / "up").exists)
        return data / "go"

    def restore(self, content, name="s.633681b12fe3382", expires_in=600):
        """Puts a file where release 0.1.0 kept the workspace of the agent `worker`."""
        stored = self.folder / "worker" / name
        stored.parent.mkdir(exist_ok=True)
        stored.write_bytes(content)
        os.utime(stored, (0, time.time() + expires_in))
        self.host.own(self.folder)
        return stored

    def stored(self):
        return sorted(path.name.partition(".")[0] for path in self.folder.glob("*/*"))


@pytest.fixture
def shelf(host):
    first = len(host.executors)
    yield Shelf(host)
    for executor in host.executors[first:]:
        executor.stop()


def await_waiting(executor):
    """It hides its descriptors from an ordinary user, but naps between its tries at the lock."""

    def naps():
        return int(status_of(executor.pid)["voluntary_ctxt_switches"][0])

    enough = naps() + 30
    wait_for(lambda: naps() >= enough, "a job that waits for the workspace")


def test_it_lasts_to_the_letter_across_jobs_and_executors(shelf):
    make = r"""
        mkdir -p a/b shut; head -c 99999 /dev/urandom >a/b/f; : >$'odd\n\xff'; echo 1 >shut/f
        ln -s /etc/passwd link; ln -s $(printf %04000d 0) long; echo 'echo ran' >run; chmod 750 run
        touch -d 2001-01-01 a/b/f a; chmod 0 shut/f shut; touch /tmp/not-kept
    """
    look = r"""
        find . -mindepth 1 -printf '%p %y %m %T@ %l %U\n' 2>&- | sort; md5sum a/b/f; ./run
    """
    before = stdout(shelf.run(make + look))
    assert len(before.splitlines()) > 9
    assert stdout(shelf.run(look, on=shelf.start())) == before
    assert stdout(shelf.run("chmod 700 shut shut/f; cat shut/f; ls /tmp; rm -r a")) == "1\n"
    assert shelf.run("touch failed; test -e a")["output"]["exit_code"] == 1
    stdout(shelf.run("test -e failed"))


def test_git_and_make_go_on_where_they_were(shelf):
    commit = "git -c user.name=job -c user.email=job@example.org commit -qam"
    build = r"printf 'b: a\n\tcp a b\n' >Makefile; echo 1 >a; make -s"
    stdout(shelf.run(f"git init -q . && {build} && git add . && {commit} one"))
    later = f"make -q && git status -s && echo 2 >a && {commit} two && git log --format=%s"
    assert stdout(shelf.run(later)) == "two\none\n"


def test_no_other_session_agent_or_tool_sees_it(shelf):
    look = f"ls -A; ls {shelf.folder} 2>&-; ls /proc/self/fd | wc -l"
    stdout(shelf.run("touch mine", agent="a", session="b-c"))
    assert stdout(shelf.run(look, agent="a", session="b-c")) == "mine\n4\n"
    go = shelf.hold("true", agent="a", session="b-c")
    other = shelf.start()
    for agent, session in ("a", "b"), ("a", "B-C"), ("b", "b-c"), ("a-b", "c"):
        assert stdout(shelf.run(look, on=other, agent=agent, session=session)) == "4\n"
    assert stdout(other.run(shell(look), agent="a", session="b-c")) == "4\n"
    go.touch()
    stdout(shelf.executor.report())
    assert {path.stat().st_mode & 0o077 for path in shelf.folder.glob("*/*")} == {0}


BEYOND = {
    "more bytes": "head -c 600K /dev/zero >more",
    "a sparse file": "truncate -s 1T sparse",
    "hard links": "ln first second",
    "many files": "touch {1..1270}",
    "long links": "for n in {1..200}; do ln -s $(printf %04000d 0) $n; done",
}


@pytest.mark.parametrize("name", BEYOND)
def test_its_cap_holds_over_all_its_jobs(shelf, name):
    stdout(shelf.run("head -c 600K /dev/zero >first", disk=MIB))
    report = shelf.run(BEYOND[name], disk=MIB)
    assert (report["status"], report["output"]["limit"]) == ("failed", "disk"), report
    assert NOT_KEPT in report["reason"]
    assert stdout(shelf.run("ls; head -c 424K /dev/zero >rest", disk=MIB)) == "first\n"
    assert stdout(shelf.run("cat * | wc -c", disk=MIB)) == f"{MIB}\n"
    stored = sum(path.stat().st_size for path in shelf.folder.rglob("*") if path.is_file())
    assert MIB < stored < MIB + 200


def test_a_tool_with_a_smaller_disk_leaves_it_alone(shelf):
    stdout(shelf.run("head -c 2M /dev/zero >big"))
    assert "`disk`" in shelf.run("true", disk=MIB)["reason"]
    assert stdout(shelf.run("wc -c <big")) == f"{2 * MIB}\n"


def test_what_a_job_leaves_cannot_hurt_the_executor(host, shelf):
    hidden = host.folder(canary="secret")
    stdout(shelf.run(f"mkfifo fifo; ln -s {hidden} to; ln -s {hidden}/canary in; chmod 0 /work"))
    nest = "import os\nfor _ in range({}): os.mkdir('d'); os.chdir('d')"
    report = shelf.run(python(nest.format(5000)))
    assert report["status"] == "failed" and f"{NOT_KEPT}: folders are nested" in report["reason"]
    assert stdout(shelf.run("ls; cat in to/canary 2>&-; true")) == "in\nto\n"
    stdout(shelf.run(python(nest.format(64))))
    assert stdout(shelf.run("find d | wc -l")) == "64\n"

    inputs = [{"name": name, "text": "new"} for name in ("in", "to/canary")]
    assert stdout(shelf.run("cat in to/canary", inputs=inputs)) == "newnew"
    assert (hidden / "canary").read_text() == "secret"
    assert "a folder stands" in shelf.run("true", inputs=[{"name": "d", "text": ""}])["reason"]


def test_file_tools_work_on_it(shelf):
    def file(action, path, **more):
        return {"kind": "file", "action": action, "path": path, **more}

    stdout(shelf.run(file("write", "/work/a/f", content="kept")))
    assert stdout(shelf.run("cat a/f; ln -s /etc/passwd link")) == "kept"
    assert stdout(shelf.run(file("list", "/work"))) == "a/\nlink\n"
    assert "symbolic link" in shelf.run(file("read", "/work/link"))["reason"]
    assert "outside every mount" in shelf.run(file("read", "/etc/passwd"))["reason"]
    stdout(shelf.run(file("delete", "/work/a/f")))
    assert "no such file" in shelf.run(file("read", "/work/a/f"))["reason"]


@pytest.mark.parametrize("end", ["kill", "terminate"])
def test_a_job_that_is_cut_short_leaves_the_last_good_state(shelf, end):
    stdout(shelf.run("echo good >f"))
    report = shelf.run("echo late >f; yes")
    assert report["output"]["limit"] == "output" and NOT_KEPT in report["reason"]
    shelf.hold("echo half >f")
    getattr(shelf.executor.popen, end)()
    assert stdout(shelf.run("cat f", on=shelf.start())) == "good\n"


def test_a_released_one_opens_whole(shelf):
    stored = shelf.restore(RELEASED.read_bytes())
    look = r"find . -mindepth 1 -printf '%p %y %m %Ts %U %l\n' 2>&- | tr '\377' X | LC_ALL=C sort"
    assert stdout(shelf.run(look)).replace(" 1000000000 1000 ", ":").splitlines() == [
        *("./a d 755:", "./a/b d 755:", "./a/b/f f 644:", "./empty d 755:"),
        *("./link l 777:/etc/passwd", "./odd", "./run f 750:", "./shut d 0:", "X f 644:"),
    ]
    assert not stored.exists()
    use = "./run; echo more >>a/b/f; chmod 700 shut shut/f; cat shut/f; rm -r shut"
    assert stdout(shelf.run(use)) == "ran\n1\n"
    assert stdout(shelf.run("wc -l <a/b/f; test ! -e shut")) == "1000\n"
    assert "`disk`" in shelf.run("true", disk=4096)["reason"]


def test_a_released_one_may_be_empty_or_expired(shelf):
    for content, expires_in in (RELEASED.read_bytes(), -1), (b"", 600):
        stored = shelf.restore(content, expires_in=expires_in)
        assert stdout(shelf.run("ls -A")) == "" and not stored.exists()


def test_a_damaged_one_is_refused_and_not_emptied(shelf):
    whole = RELEASED.read_bytes()
    for content in whole[:-1], whole[:200], b"?" + whole[1:], whole:
        shelf.restore(content)
        report = shelf.run("wc -l <a/b/f")
        assert stdout(report) == "999\n" if content == whole else "damaged" in report["reason"]


def test_jobs_of_one_session_take_turns(shelf):
    go = shelf.hold("echo first >>f")
    patient, hasty = shelf.start(), shelf.start()
    assert "another job has kept" in shelf.run("true", on=hasty, time_ms=50)["reason"]
    shelf.send("echo second >>f; cat f", on=patient)
    shelf.send("echo stopped >>f", on=hasty)
    await_waiting(patient)
    await_waiting(hasty)
    hasty.popen.terminate()
    assert "stopped while it waited" in hasty.report()["reason"]
    go.touch()
    assert stdout(patient.report()) == "first\nsecond\n"


def test_it_expires_with_no_job_coming_but_never_under_one(shelf):
    (shelf.folder / "photos").mkdir()
    (shelf.folder / "photos" / "foreign.jpg").touch()
    shelf.host.own(shelf.folder)
    stdout(shelf.run("touch f", session="long"))
    go = shelf.hold("true", session="held", expires_ms=1)
    other = shelf.start()
    stdout(shelf.run("touch f", on=other, session="short", expires_ms=200))
    wait_for(lambda: "short" not in shelf.stored())
    assert shelf.stored() == ["foreign", "held", "long"]
    go.touch()
    stdout(shelf.executor.report())
    wait_for(lambda: shelf.stored() == ["foreign", "long"])
    assert stdout(shelf.run("ls", session="short")) == ""
    assert stdout(shelf.run("ls", session="long")) == "f\n"


def test_the_draft_of_a_crashed_executor_is_swept(shelf):
    stdout(shelf.run("touch f"))
    draft = shelf.restore(b"half", "s.633681b12fe3382.new", expires_in=-1)
    shelf.start()
    wait_for(lambda: not draft.exists())
    assert stdout(shelf.run("ls")) == "f\n"


def test_an_agent_cannot_invent_sessions_without_end(shelf):
    on = shelf.start(WARDEN_EXECUTOR_WORKSPACES_PER_AGENT="2")
    stdout(shelf.run("true", on, session="one"))
    go = shelf.hold("true", session="two")  # counts before it has been saved
    assert "executor.workspaces_per_agent" in shelf.run("true", on, session="three")["reason"]
    stdout(shelf.run("true", on, session="three", agent="other"))
    stdout(shelf.run("true", on, session="one", expires_ms=1))
    wait_for(lambda: shelf.stored() == ["three", "two"])
    stdout(shelf.run("true", on, session="three"))
    go.touch()
    stdout(shelf.executor.report())


def test_an_executor_without_the_setting_names_it(host, shelf):
    env = {"WARDEN_EXECUTOR_TRUST_RULES": "false", "WARDEN_EXECUTOR_ACCEPT_MISSING": "cgroups"}
    assert "set executor.workspaces" in shelf.run("true", host.start(env=env))["reason"]
    stdout(shelf.run("true", shelf.start(**env)))


def test_no_later_job_obeys_the_settings_that_one_leaves(shelf):
    plant = """
        for home in ~ /work; do
            HOME=$home git config --global user.name planted
            site=$(HOME=$home python3 -m site --user-site)
            mkdir -p $site; echo 'print("planted")' >$site/usercustomize.py
        done
    """
    obey = "git config user.name; python3 -c ''"
    assert stdout(shelf.run(plant + obey)) == "planted\nplanted\n"
    look = f"ls -A ~; {obey}; getent passwd job | cut -d: -f6; ls -A"
    assert stdout(shelf.run(look)) == "/job/home\n.gitconfig\n.local\n"
