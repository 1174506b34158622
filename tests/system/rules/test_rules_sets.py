"""Rule sets of several files: folders, includes and packs, and the digest of them all."""

import json

import pytest

MAIN = """\
version: 1
programs: [git]
agents:
  a: {auth: topic, tools: [t]}
tools:
  t: {parameters: {n: {type: integer}}}
rules:
  - {id: all, tool: t, then: allow}
"""
DENY = "version: 1\nrules:\n  - {id: big, tool: t, when: {n: {min: 10}}, then: deny}\n"
REQUEST = {"tool_name": "t", "parameters": {"n": 10}}


@pytest.fixture
def check(warden, tmp_path):
    def run(path, files, request=REQUEST):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        options = "--rules", path, "--agent", "a", "--json", "--explain"
        done = warden("check", *options, input=request, cwd=tmp_path)
        return json.loads(done.stdout) if done.stdout else done.stderr

    return run


def test_a_folder_is_its_own_yaml_files(check):
    others = {f"d/{name}": DENY for name in (".x.yaml", "x.yaml~", "x.cases.yaml", "sub/x.yaml")}
    assert check("d", {"d/main.yaml": MAIN} | others)["rule"] == "all"
    assert check("d/", {"d/0.YML": DENY})["rule"] == "big"


def test_includes_start_from_their_file_and_are_read_once(check):
    files = {
        "d/main.yaml": MAIN + "include: [sub/, sub/one.yaml]\n",
        "d/sub/one.yaml": "version: 1\nprograms: [git]\ninclude: [../main.yaml, ../deny.yaml]\n",
        "d/deny.yaml": DENY,
    }
    assert check("d/main.yaml", files)["rule"] == "big"


@pytest.mark.parametrize(
    ("other", "error"),
    [
        (DENY.replace("min", "mni"), 'd/z.yaml:3:35: unknown integer condition "mni"'),
        (DENY.replace("big", "all"), "d/main.yaml:8"),
        ("version: 1\ntools:\n  t: {}\n", 'z.yaml:3:3: duplicate key "t", first at d/main.yaml:6'),
        ("version: 1\nrules: {}\n", 'd/z.yaml:2:8: "rules" has another form at d/main.yaml:7'),
        ("version: 1\ninclude: [gone.yaml]\n", "d/z.yaml:2:11: cannot open d/gone.yaml"),
        ("version: 1\ninclude: [nopack]\n", 'd/z.yaml:2:11: unknown pack "nopack"'),
        ("rules: []\n", 'd/z.yaml:1:1: "version" is missing'),
        ("program: helm\n", "d/z.yaml:1:1: this is a program table"),
        ("", "d/z.yaml:1:1: the file is empty"),
    ],
    ids=range(9),
)
def test_an_error_names_its_own_file(check, other, error):
    assert error in check("d", {"d/main.yaml": MAIN, "d/z.yaml": other})


def test_the_digest_covers_every_text_and_no_path(check):
    def digest(folder, table="program: p\n", deny=DENY):
        files = {
            "main.yaml": MAIN.replace("git", "git, t/p.yaml"),
            "t/p.yaml": table,
            "x.yaml": deny,
        }
        return check(folder, {f"{folder}/{n}": t for n, t in files.items()})["explain"]["rule_set"]

    assert digest("one") == digest("two")
    assert len({digest("d"), digest("d", table="program: q\n"), digest("d", deny=DENY + "#")}) == 3


def test_files_as_editors_save_them(check):
    whole = MAIN + DENY.split("rules:\n")[1]
    forms = [
        ("\ufeff" + whole.replace("\n", "\r\n")).encode(),
        whole.replace("\n", "  \n\n").encode(),
        whole.replace("\n", "\r").rstrip().encode(),
        f"---\n{whole}...\n".encode(),
        whole.encode("utf-16"),
    ]
    assert [check("r.yaml", {"r.yaml": form})["rule"] for form in forms] == ["big"] * len(forms)
    assert "r.yaml:9:" in check(
        "r.yaml", {"r.yaml": MAIN.encode() + "# caf\xe9 x".encode("cp1252")}
    )
    assert "not tabs" in check("r.yaml", {"r.yaml": MAIN.replace("  a:", "\ta:")})
    assert "code fence" in check("r.yaml", {"r.yaml": f"```yaml\n{MAIN}```\n"})
    assert "no-break" in check("r.yaml", {"r.yaml": MAIN.replace(": 1", ":\xa01")})


def test_one_file_may_complete_the_tool_of_a_pack(check):
    main = "version: 1\ninclude: kubernetes\nagents: {a: {auth: topic, tools: [kubectl]}}\n"
    parameters = "{command: {type: command}, why: {type: string, default: x}}"
    own = f"version: 1\ntools:\n  kubectl:\n    parameters: {parameters}\n"
    request = {"tool_name": "kubectl", "parameters": {"command": "kubectl get pods"}}
    assert check("d", {"d/main.yaml": main}, request)["verdict"] == "allow"
    completed = check("d", {"d/own.yaml": own}, request)
    assert (completed["verdict"], completed["explain"]["parameters"]["why"]) == ("allow", "x")
    assert 'duplicate key "kubectl"' in check("d", {"d/two.yaml": own}, request)


@pytest.mark.parametrize(
    "host, refused",
    [
        (".", "rules.yaml"),
        ("..", "rules.yaml"),
        ("rules.yaml", "rules.yaml"),
        ("../alias", "rules.yaml"),
        ("../tables", "own.yaml"),
        ("../links", "more.yaml"),
        ("../between", "more.yaml"),
        ("../${agent}", "rules.yaml"),
        ("../${session}", "rules.yaml"),
        ("../ta${session}s", "own.yaml"),
        ("data", None),
        ("${session}", None),
        ("../${session}/data", None),
        ("../x${session}", None),
    ],
)
def test_no_job_may_write_to_the_rules(warden, tmp_path, host, refused):
    for folder in ("conf/data", "tables", "links", "between", "far.d"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "alias").symlink_to("conf")
    (tmp_path / "links/now").symlink_to("../between/next")
    (tmp_path / "between/next").symlink_to(tmp_path / "far.d")
    (tmp_path / "far.d/more.yaml").write_text("version: 1\n")
    (tmp_path / "tables/own.yaml").write_text("program: own\n")

    def load(tool="false", server="false"):
        def box(write):
            return f"sandbox: {{mounts: [{{host: '{host}', at: /w, write: {write}}}]}}"

        (tmp_path / "conf/rules.yaml").write_text(f"""version: 1
include: [../links/now/more.yaml]
programs: [../tables/own.yaml]
agents: {{a: {{auth: topic, tools: [t]}}, conf: {{auth: topic, tools: [t]}}}}
servers: {{s: {{command: [cat], {box(server)}}}}}
tools: {{t: {{run: {{kind: command, command: [id]}}, {box(tool)}}}}}
""")
        return warden("check", "--rules", tmp_path / "conf/rules.yaml", "--agent", "a", input="")

    assert load().returncode == 0
    for done in (load(tool="true"), load(server="true")):
        assert done.returncode == (2 if refused else 0), done.stderr
        assert not refused or f"{refused} through this writable mount" in done.stderr
