"""`warden agent run` in a checkout, with a rule file and no server."""

import os
import signal
import subprocess
import termios

import pytest

from harness import wait_for
from harness.cells import Person
from harness.family import Family
from harness.jobs import only_as
from harness.model import model_api

RULES = """
version: 1
include: [coding]
agents:
  coder: {auth: token, tools: [apply_changes]}
"""
FREE = """
version: 1
agents:
  coder: {auth: token, tools: [apply]}
tools:
  apply: {run: {kind: changes, action: apply}}
rules:
  - {id: edits, tool: apply, then: allow}
  - {id: deletions, tool: apply, changes: {deleted: {min: 1}}, then: deny}
"""
KEY = "canary-model-key"
once = only_as("ordinary")


@pytest.fixture
def person(host):
    return Person(host)


def start(person, script, *flags, rules=RULES):
    """The arguments that run a shell script as the agent."""
    path = person.save("rules.yaml", rules)
    return ["agent", "run", "coder", "--rules", path, *flags, "--", "sh", "-c", script]


def with_cell(cell, rules=FREE):
    return rules.replace("tools: [apply]}", f"tools: [apply], cell: {cell}}}")


def test_a_commit_is_applied_after_one_yes_and_can_be_undone(person):
    script = "cat .env; rm -rf ~; echo two >a; git commit -qam Second; echo finished"
    with person.terminal(*start(person, script)) as terminal:
        terminal.expect("finished")
        terminal.expect("+two")
        terminal.expect("Approve? [y/N] ")
        assert (person.folder / "a").read_text() == "one\n"
        terminal.type("y\n")
        assert terminal.wait() == 0
    assert b"canary" not in terminal.shown and terminal.shown.count(b"Approve?") == 1
    assert person.git("log -1 --format='%s %an %ae'") == "Second Dev dev@example.com"
    assert person.git("status --short") == "" and (person.home / ".gitconfig").exists()
    assert [run["state"] for run in person.runs()] == ["done"]
    person.run("changes", "undo", "last", check=True)
    assert (person.folder / "a").read_text() == "one\n"


def test_after_a_no_the_changes_can_be_shown_resumed_trimmed_and_applied(person):
    with person.terminal(*start(person, "echo two >a; echo b >b; echo said >~/log")) as terminal:
        terminal.expect("[y/N] ")
        terminal.type("n\n")
        terminal.expect("warden changes apply cell-")
        assert terminal.wait() == 1
    [run] = person.runs()
    assert (run["state"], run["folder"]) == ("staged", str(person.folder))
    shown = person.run("changes", "show", check=True).stdout
    assert "+two" in shown and "/work/b" in shown and "said" not in shown

    resumed = person.run(*start(person, "cat a ~/log; echo c >c", "--resume", run["run"][:12]))
    assert (resumed.returncode, resumed.stdout) == (1, "two\nsaid\n")
    assert "no terminal to ask on" in resumed.stderr
    person.run("changes", "discard", "last", "b", check=True)
    with person.terminal("changes", "apply") as terminal:
        terminal.expect("[y/N] ")
        terminal.type("y\n")
        assert terminal.wait() == 0
    assert person.git("status --short") == "M a\n?? c"


def test_a_discarded_run_is_gone(person):
    person.run(*start(person, "echo two >a"))
    assert "/work/a" in person.run("changes", "discard", "last", check=True).stdout
    wait_for(lambda: person.runs() == [])
    assert "no run in this folder" in person.run("changes", "show").stderr
    assert person.git("status --short") == ""


@pytest.mark.parametrize("end", ["all are killed", "it is killed", "it is told", "time is up"])
def test_the_changes_outlast_any_end(person, end):
    person.save(person.folder / "old/f", "f\n")
    script = (
        "echo two >a; rm -r old; mkdir old; echo g >old/g; echo said >~/log; echo up; sleep 600"
    )
    flags = ["--time", "2s"] if end == "time is up" else []
    with person.terminal(*start(person, script, *flags)) as terminal:
        terminal.expect("up\r\n")
        family = Family(terminal.process.pid)
        if end == "time is up":
            terminal.expect("ran out of time")
            terminal.expect("[y/N] ")
            terminal.type("n\n")
        elif end == "all are killed":
            family.kill()
        else:
            assert "still running" in person.run("changes", "discard", "last").stderr
            terminal.process.send_signal(signal.SIGTERM if end == "it is told" else signal.SIGKILL)
        assert terminal.wait() != 0
        wait_for(lambda: not family.alive())
    assert (person.folder / "a").read_text() == "one\n"
    resumed = person.run(*start(person, "cat a old/* ~/log", "--resume", "last"))
    assert resumed.stdout == "two\ng\nsaid\n"
    with person.terminal("changes", "apply") as terminal:
        terminal.expect("[y/N] ")
        terminal.type("y\n")
        assert terminal.wait() == 0
    assert os.listdir(person.folder / "old") == ["g"]


@once
def test_the_rules_judge_the_changes_and_a_conflict_applies_nothing(person):
    assert person.run(*start(person, "cat >b", rules=FREE), input="piped\n").returncode == 0
    assert (person.folder / "b").read_text() == "piped\n"
    denied = person.run(*start(person, "rm b; echo two >a", rules=FREE))
    assert denied.returncode == 1 and "deny it, by deletions" in denied.stderr
    person.run("changes", "discard", "last", "b", check=True)
    person.save(person.folder / "a", "mine\n")
    assert "changed in the real folder: /work/a" in person.run("changes", "apply").stderr
    assert [(person.folder / name).read_text() for name in "ab"] == ["mine\n", "piped\n"]
    failed = person.run(*start(person, "echo c >c; exit 7", rules=FREE))
    assert failed.returncode == 7 and (person.folder / "c").exists()


@once
@pytest.mark.parametrize("script", ["echo '# mine' >>policy/rules.yaml", "ln -sfn /tmp link"])
def test_it_cannot_change_its_own_rules(person, script):
    person.save(person.folder / "policy/rules.yaml", FREE)
    (person.folder / "link").symlink_to("policy")
    words = ["agent", "run", "coder", "--rules", "link/rules.yaml", "--", "sh", "-c"]
    assert "would change warden's rules" in person.run(*words, script).stderr
    assert (person.folder / "link/rules.yaml").read_text() == FREE
    assert person.run(*words, "echo x >policy/notes").returncode == 0


@once
def test_credentials_are_hidden_whatever_the_tool_hides(person):
    person.save(person.folder / "deploy/id_rsa", "canary-key\n")
    person.save(person.folder / ".warden/keys/warden", "canary-dev\n")
    person.save(person.folder / "private.txt", "canary-own\n")
    person.git("remote add origin https://dev:canary-token@git.example.org/a.git")
    person.git("config http.extraheader 'Authorization: canary-header'")
    for name in ".envrc", "prod.env", ".pgpass", ".kube/config", ".codex/auth.json":
        person.save(person.folder / name, "canary-file\n")
    person.git("config github.token canary-setting && git config sendemail.smtpPass canary-mail")
    person.git("config http.proxy socks5://dev:canary-proxy@proxy.example.org")
    person.git("remote add other 'https://git.example.org/b.git?private_token=canary-query'")
    script = "grep -rc canary . | grep -v :0; git remote get-url origin"
    seen = person.run(*start(person, script, rules=FREE), check=True).stdout
    assert seen == "./private.txt:1\nhttps://git.example.org/a.git\n"
    rules = with_cell("{hide: ['**/private.txt']}")
    assert "private" not in person.run(*start(person, script, rules=rules), check=True).stdout
    assert "canary-token" in person.git("remote get-url origin")


TOKEN_URL = "https://dev:canary-token@git.example.org/a.git"


def test_tokens_are_cleaned_from_every_repository_in_the_folder(person):
    add = "-c protocol.file.allow=always submodule -q add"
    person.git(f"{add} {person.folder} lib/one && git commit -qm Submodule")
    person.git(f"-C lib/one {add} {person.folder} two")
    person.git("clone -q . 'vendor/a b' && git clone -q --bare . mirror && git init -q .ssh")
    places = ["lib/one", "lib/one/two", "vendor/a b", "mirror"]
    for place in *places, ".ssh":
        person.git(f"-C '{place}' config remote.origin.url {TOKEN_URL}")
    person.git("config -f .git/config.worktree github.token canary-worktree")
    person.save(person.folder / "app/config", "password = canary-not-of-git\n")
    script = "grep -rl canary .; cat .ssh/.git/config; echo b >b"
    script += "".join(f"; git -C '{place}' remote get-url origin" for place in places)
    seen = person.run(*start(person, script, rules=FREE), check=True).stdout
    assert seen.startswith("./app/config\n" + "https://git.example.org/a.git\n" * len(places))
    assert "Applied: 1 added, 0 modified, 0 deleted." in seen and "canary" not in seen
    for place in *places, ".ssh":
        assert person.git(f"-C '{place}' remote get-url origin") == TOKEN_URL


def test_it_commits_in_a_linked_worktree_and_sees_no_token(person):
    worktree = person.host.folder()
    person.git(f"worktree add -q -b fix {worktree}")
    person.git(f"remote add origin {TOKEN_URL}")
    person.options["cwd"] = worktree
    words = start(person, "echo two >a; git commit -qam Second; git remote -v", rules=FREE)
    seen = person.run(*words, check=True).stdout
    assert "https://git.example.org/a.git" in seen and person.git("show fix:a") == "two"


@pytest.mark.every_level(unconfined=False)
def test_it_has_a_terminal_with_a_size_colours_and_ctrl_c(person):
    script = """
        trap 'echo "now $(stty size)"' WINCH; trap 'echo interrupted; exit 3' INT
        printf '\\033[31m%s\\033[0m\\n' "$(stty size)"; read -r word; echo "got $word"
        while :; do sleep 0.05; done"""
    flags = ["--isolation", person.host.level, "--memory", "300MiB", "--disk", "32MiB"]
    with person.terminal(*start(person, script, *flags)) as terminal:
        before = termios.tcgetattr(terminal.near)[3] | termios.ICANON | termios.ECHO
        terminal.expect("\033[31m24 80\033[0m")
        terminal.type("hé\r")
        terminal.expect("got hé")
        terminal.resize(30, 100)
        terminal.expect("now 30 100")
        terminal.type("\003")
        terminal.expect("interrupted")
        assert terminal.wait() == 3
        assert termios.tcgetattr(terminal.near)[3] & before == termios.tcgetattr(terminal.near)[3]
        assert termios.tcgetattr(terminal.near)[3] & termios.ICANON


@once
def test_nothing_in_it_can_type_on_the_outer_terminal(person):
    script = r"""
        echo two >a
        python3 -c 'import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b"y")' 2>/dev/null
        printf 'a\033]0;y\007b\033[21tc\033]52;c;eQo=\033\\d\033P$qm\033\\e\005f\302\233g'
        printf '\033[?1049;1003;9999h\033[8m\033[6n\033[c'"""
    with person.terminal(*start(person, script)) as terminal:
        terminal.expect("abcdefg\033[?1049h\033[?1003h\033[8m\033[6n\033[c")
        terminal.expect("\033[?1003l\033[?1049l\033[m")
        terminal.expect("[y/N] ")
        terminal.type("n\n")
        assert terminal.wait() == 1 and b"said no" in terminal.shown
    with person.terminal(*start(person, r"stty -echo; printf '\033[6n\033[c'")) as terminal:
        assert terminal.wait() == 0 and terminal.left_for_the_shell() == b""
        assert b"\033[6n" in terminal.shown and b"1;1R" not in terminal.shown


@once
def test_a_key_ends_an_agent_that_ignores_ctrl_c_and_its_secrets_are_masked(person):
    script = f"trap '' INT QUIT; echo two >a; echo is {KEY}.; sleep 600"
    flags = ["--model-url", "http://127.0.0.1:1", "--model-key-env", "MODEL_KEY"]
    with person.terminal(*start(person, script, *flags), env={"MODEL_KEY": KEY}) as terminal:
        terminal.expect(f"is {'*' * len(KEY)}.")
        terminal.type("\003\034")
        assert terminal.wait() == 128 + signal.SIGQUIT
    assert "+two" in person.run("changes", "show").stdout


def install_by_npm(person):
    """Under a Node.js of the person's own, as nvm has it."""
    prefix = person.home / ".nvm/v22"
    person.save(prefix / "bin/node", '#!/bin/sh\nexec sh "$@"\n', 0o755)
    person.save(prefix / "etc/npmrc", "canary\n")
    person.save(prefix / "lib/node_modules/helper/text", "from a package\n")
    script = '#!/usr/bin/env node\ncat "$(dirname "$0")/../helper/text"\n'
    person.save(prefix / "lib/node_modules/agent/cli.js", script + SEARCH, 0o755)
    (prefix / "bin/agent").symlink_to("../lib/node_modules/agent/cli.js")
    return prefix / "bin"


def install_by_pnpm(person, store, last_lines):
    top = person.home / ".local/share/pnpm"
    store = top / store
    person.save(top / "global/5/.npmrc", "canary\n")
    person.save(store / "helper@1/node_modules/helper/text", "from a package\n")
    script = '#!/usr/bin/env node\ncat "$(dirname "$0")/../helper/text"\n' + SEARCH
    package = person.save(store / "agent@1/node_modules/agent/cli.js", script).parent
    (package.parent / "helper").symlink_to("../../helper@1/node_modules/helper")
    modules = top / "global/5/node_modules"
    modules.mkdir()
    (modules / "agent").symlink_to(os.path.relpath(package, modules))
    wrapper = f'#!/bin/sh\nbasedir=$(dirname "$0")\n{last_lines.format(top=top)}\n'
    person.save(top / "agent", wrapper, 0o755)
    node = person.save(".nvm/v22/bin/node", '#!/bin/sh\nexec sh "$@"\n', 0o755)
    return f"{top}:{node.parent}"


def install_behind_shims(person, shims, manager):
    """The program and its Node.js are both behind one. A shim works only outside the cell."""
    real = install_by_npm(person)
    person.save(manager, f'#!/bin/sh\n[ "$1" = which ] && ls {real}/"$2"\n', 0o755)
    for name in "agent", "node":
        person.save(f"{shims}/{name}", "#!/bin/sh\nexit 9\n", 0o755)
    return f"{person.home / shims}:{person.home}/.local/bin"


def install_in(person, venv):
    subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", venv], check=True)
    [packages] = venv.glob("lib/*/site-packages")
    person.save(packages / "helper.py", "print('from a package', flush=True)\n")
    script = f"#!{venv}/bin/python\nimport helper, os\nos.system({SEARCH!r})\n"
    return person.save(venv / "bin/agent", script, 0o755)


def link_from_bin(person, program):
    person.save(".local/bin/other", "canary\n")
    (person.home / ".local/bin/agent").symlink_to(program)
    return person.home / ".local/bin"


SEARCH = 'grep -rl "cana[r]y" "$OUTER"; find "$OUTER" -type f -writable'
LINKED = "global/5/node_modules/agent/cli.js"
INSTALLS = {
    "npm": install_by_npm,
    "pnpm, by a link": lambda p: install_by_pnpm(
        p, "global/5/.pnpm", f'exec node  "$basedir/{LINKED}" "$@"'
    ),
    "pnpm 10": lambda p: install_by_pnpm(
        p,
        "global/5/.pnpm",
        'exec node  "$basedir/global/5/.pnpm/agent@1/node_modules/agent/cli.js" "$@"',
    ),
    "pnpm 12": lambda p: install_by_pnpm(
        p,
        "store/v11/links",
        f"""exec node  "$basedir"/'{LINKED}' "$@"\n# cmd-shim-target={{top}}/{LINKED}""",
    ),
    "asdf": lambda p: install_behind_shims(p, ".asdf/shims", ".asdf/bin/asdf"),
    "mise": lambda p: install_behind_shims(p, ".local/share/mise/shims", ".local/bin/mise"),
    "volta": lambda p: install_behind_shims(p, ".volta/bin", ".volta/bin/volta"),
    "pipx": lambda p: link_from_bin(p, install_in(p, p.home / ".local/pipx/venvs/agent")),
    "in the checkout": lambda p: install_in(p, p.folder / ".venv").parent,
    "installer": lambda p: link_from_bin(
        p, p.save(".local/share/agent/1.0", f"#!/bin/sh\necho from a package\n{SEARCH}\n", 0o755)
    ),
}


@pytest.mark.parametrize("how", INSTALLS)
def test_the_program_is_found_and_only_its_code_is_mounted(person, how):
    path = f"{INSTALLS[how](person)}:/usr/bin:/bin"
    words = [*start(person, "", "--env", f"OUTER={person.home}")[:-3], "agent"]
    done = person.run(*words, env={"PATH": path})
    assert done.stdout == "from a package\n", done.stderr
    assert person.run(*words).returncode == 127


@once
def test_a_shim_that_leads_nowhere_is_named_and_passed_over(person):
    shims = person.save(".pyenv/shims/agent", "#!/bin/sh\nexit 9\n", 0o755).parent
    person.save(".pyenv/bin/pyenv", "#!/bin/sh\necho not in this version >&2; exit 127\n", 0o755)
    later = person.save("tools/agent", "#!/bin/sh\necho later\n", 0o755).parent
    done = person.run(*start(person, "")[:-3], "agent", env={"PATH": f"{shims}:{later}:/bin"})
    assert done.stdout == "later\n" and "not in this version" in done.stderr


@once
def test_a_folder_that_is_not_the_top_of_a_project_is_pointed_out(person):
    def from_folder(folder):
        person.options["cwd"] = folder
        return person.run(*start(person, "echo ran"))

    top = from_folder(person.folder)
    assert top.stdout == "ran\n" and "git will not work" not in top.stderr
    assert top.stderr.count("jobs run without cgroups") <= 1
    inner = from_folder(person.save(person.folder / "a folder/src/f", "").parent)
    assert inner.stdout == "ran\n" and f"start in {person.folder}/\n" in inner.stderr
    for folder in person.home, "/":
        refused = from_folder(folder)
        assert refused.returncode == 2 and "start it in a project's folder" in refused.stderr


@once
def test_a_known_agent_gets_its_usual_model_and_not_the_key(person):
    call = 'curl -s -d {} -H "x-api-key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL/v1/messages'
    script = f"#!/bin/sh\n{call}; env | grep -c cana[r]y; grep -c Onboarding ~/.claude.json\n"
    env = {"PATH": f"{person.save('tools/claude', script, 0o755).parent}:/usr/bin:/bin"}
    words = [*start(person, "")[:-3], "claude"]
    assert "set ANTHROPIC_API_KEY" in person.run(*words, env=env).stderr
    assert "not on PATH" in person.run(*words, env={"ANTHROPIC_API_KEY": KEY}).stderr
    assert person.runs() == []
    with model_api(lambda path, headers, _: (200, [path, headers["x-api-key"] == KEY])) as url:
        done = person.run(*words, env=env | {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": url})
    assert done.stdout == '["/v1/messages", true]0\n1\n', done.stderr


@once
def test_it_has_what_its_cell_declares_and_no_flag_adds_to_that(person, plain_site):
    shared = person.save("shared/f", "mounted\n").parent
    door = f"{{door: 8001, to: '{plain_site.url}', auth: {{secret: forge}}}}"
    rules = with_cell(
        f"{{network: ['{plain_site.at}', {door}], mounts: [{{host: shared, at: /data}}], time: 1h,"
        f" env: {{A: b}}, model: {{to: '{plain_site.url}/model'}}}}"
    )
    rules += "secrets: {forge: {env: FORGE}, elsewhere: {env: NOT_HERE}}\n"
    urls = [f"{plain_site.url}/index", "127.0.0.1:8001/push", "$WARDEN_MODEL_URL/chat"]
    script = (
        f"cat /data/f; echo $A; for u in {' '.join(urls)} a.invalid; do curl -so /dev/null $u; done"
    )
    done = person.run(*start(person, script, "--time", "5m", rules=rules), env={"FORGE": KEY})
    assert done.stdout == "mounted\nb\n" and "a.invalid:80 is not in" in done.stderr
    seen = [(each.path, each.headers["Authorization"]) for each in plain_site.requests]
    assert seen == [("/index", None), ("/push", f"Bearer {KEY}"), ("/model/chat", None)]

    for flags in (["--time", "2h"], ["--input", shared], ["--model-url", plain_site.url]):
        wider = person.run(*start(person, "echo ran", *flags, rules=rules))
        assert (wider.returncode, wider.stdout) == (2, "") and "more than the rules" in wider.stderr
    assert "the rules do" in person.run(*start(person, "", "--env", "A=c", rules=rules)).stderr
    lacking = person.run(*start(person, "echo ran", rules=rules))
    assert lacking.returncode == 125 and "FORGE is not set" in lacking.stderr
    wait_for(lambda: len(person.runs()) == 1)


@once
@pytest.mark.parametrize(
    "cell, says",
    [
        ("{netwrk: []}", '"network"'),
        ("{mounts: [{host: /srv, at: /work/x}]}", "mount this elsewhere"),
        ("{mounts: [{host: /srv, at: /srv, write: staged}]}", "mount this elsewhere"),
        ("{mounts: [{host: ., at: /data, write: true}]}", "set its own rules"),
        ("{network: [{door: 8480, to: 'http://a.example'}]}", "port of the warden"),
        ("{model: 'https://a.example'}", "keys with values"),
        ("{model: {auth: {secret: key}}}", '"to"'),
        ("{isolation: wasm}", "wasm"),
    ],
)
def test_a_mistake_in_a_cell_is_named(person, cell, says):
    done = person.run(*start(person, "echo ran", rules=with_cell(cell)))
    assert (done.returncode, done.stdout) == (2, "")
    assert says in done.stderr and "rules.yaml:4:" in done.stderr
