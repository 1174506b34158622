"""Read, change, write back: a result says what it altered, and no file is corrupted."""

import base64
import hashlib
import json
import os
import stat

import pytest

from harness.jobs import KIB, MIB, action, command, mount, shell, stdout
from harness.schemas import validator

OWN = "an-own-secret-of-no-shape"
URL = b"host=db\nurl=postgres://app:devpassword@db/app\nport=1\n"
KEY_LINES = [base64.b64encode(hashlib.sha384(bytes([n])).digest()) for n in range(40)]
KEY = b"-----BEGIN PRIVATE KEY-----\n%s\n-----END PRIVATE KEY-----\n" % b"\n".join(KEY_LINES)
LONG = b"port=1\n" + b"".join(b"line %d of a long file\n" % n for n in range(9000))
SENTENCE = "This is a sentence of some length, which somebody means to keep."


class File:
    """/data/f, and file jobs on it."""

    def __init__(self, host, executor, content):
        self.folder, self.executor = host.folder(), executor
        self.path = self.folder / "f"
        if content is not None:
            self.path.write_bytes(content)
        host.own(self.folder)

    def send(self, run, mask=(), **sandbox):
        grant = {"isolation": self.executor.level, "mounts": [mount(self.folder, write=True)]}
        self.executor.send_line(json.dumps(action(run, **grant | sandbox) | {"mask": mask}))

    def run(self, run, **more):
        self.send(run, **more)
        report = self.executor.report()
        if "output" in report:
            validator("output").validate(report["output"])
        return report

    def do(self, name, mask=(), **members):
        return self.run({"kind": "file", "action": name, "path": "/data/f"} | members, mask=mask)

    def refuses(self, name, **members):
        """The reason, once it is seen that nothing has changed."""
        before = self.path.read_bytes()
        report = self.do(name, **members)
        assert report["status"] == "failed", report
        assert (self.path.read_bytes(), os.listdir(self.folder)) == (before, ["f"])
        return report["reason"]


@pytest.fixture(scope="module")
def executor(host):
    secrets = json.dumps({"own": {"env": "OWN"}})
    return host.start({"WARDEN_EXECUTOR_SECRETS": secrets, "OWN": OWN})


@pytest.fixture
def make(host, executor):
    return lambda content: File(host, executor, content)


def encoded(content):
    return base64.b64encode(content).decode()


ALTERED = {
    "a password": (URL, "masked"),
    "a key": (b"port=1\n" + KEY, "masked"),
    "an own secret": (b"port=1\nkey=%s\n" % OWN.encode(), "masked"),
    "the reader's pattern": (b"port=1 staff=EMP-123456\n", "masked"),
    "a secret and the word": (URL + b"shown as [masked]\n", "masked"),
    "Latin-1": (b"port=1\ncaf\xe9\n", "encoding"),
    "NUL": (b"port=1\na\0b\n", "encoding"),
    "a form feed on its own": (b"port=1\n\f\nthe second page\n", "controls"),
    "a form feed in the changed line": (b"port=1\fthe second page\n", "controls"),
    "colours": (b"port=1\n\x1b[31mred\x1b[0m\n", "controls"),
    "lone carriage returns": (b"port=1\rsecond\rthird\r", "controls"),
    "C1": ("port=1\nnext\x85line\n".encode(), "controls"),
    "long": (LONG, "cut"),
}


@pytest.mark.parametrize("name", ALTERED)
def test_altered_text_is_named_and_not_written_back_but_can_be_edited(make, name):
    content, way = ALTERED[name]
    file, mask = make(content), [r"EMP-\d{6}"]
    read = file.do("read", mask=mask)["output"]
    assert read["altered"] == {"stdout": [way]} and "not the exact bytes" in read["notice"]
    assert file.run(command("cat", "/data/f"), mask=mask)["output"] == read
    ranged = file.do("read", mask=mask, offset=0)["output"]
    assert ranged["altered"] == {"stdout": [way.replace("cut", "partial")]}

    for text in read["stdout"], ranged["stdout"]:
        changes = [text, text + "added\n", text.replace("port=1", "port=22")]
        for changed in changes[: 2 if "reader" in name else 3]:
            assert "with an edit" in file.refuses("write", content=changed)
    stdout(file.do("edit", old="port=1", new="port=22"))
    assert file.path.read_bytes() == content.replace(b"port=1", b"port=22")

    stdout(file.do("write", content="Something else.\n\nAltogether.\n"))
    assert file.path.read_bytes() == b"Something else.\n\nAltogether.\n"


def test_cut_text_is_refused_without_its_note_and_from_any_range(make):
    file = make(LONG)
    lines = stdout(file.do("read")).splitlines(keepends=True)
    for content in (
        "".join(line for line in lines if "bytes cut" not in line),
        stdout(file.do("read", offset=70000, length=5000)),
        stdout(file.do("read", offset=len(LONG) - 5000)),
        stdout(file.do("read", offset=len(LONG) - 5010)).replace("8900", "changed"),
    ):
        assert "only the part" in file.refuses("write", content=content)


@pytest.mark.parametrize("lines", [20, 9000])
@pytest.mark.parametrize("piece", [{"length": 100}, {"offset": 100, "length": 200}], ids=str)
def test_a_short_range_is_refused_too(make, lines, piece):
    file = make(b"".join(LONG.splitlines(keepends=True)[:lines]))
    text = stdout(file.do("read", **piece))
    for content in text, text.replace("port=1", "port=22"):
        assert "only the part" in file.refuses("write", content=content)


@pytest.mark.parametrize(
    "content", [b"\xef\xbb\xbfa=1\r\nb=2\r\n", "a=1 \ufffd \u202e é".encode(), b"a=1\n[masked]\n"]
)
def test_exact_text_has_no_notice_and_is_written_back(make, content):
    file = make(content)
    read = file.do("read")["output"]
    assert not {"altered", "notice", "stdout_base64"} & set(read)
    stdout(file.do("write", content=read["stdout"].replace("a=1", "a=2")))
    assert file.path.read_bytes() == content.replace(b"a=1", b"a=2")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, "url=postgres://app:[masked]@db\n\ufffd\n[... 5 bytes cut ...]\n"),
        (b"A note.\n", "A note.\nSecrets show as [masked].\n"),
        (b"Secrets show as [masked].\n", "Keys show as [masked].\n"),
        (b"a=1\nurl=postgres://app:[masked]@db\n", "url=postgres://app:[masked]@db2\n"),
        (URL, URL.decode().replace("devpassword", "${PASSWORD}")),
        (b"one\n\f\ntwo\n", "one\n\f\nthree\n"),
        (LONG, LONG.decode().replace("line 5000 ", "")),
        (LONG, "".join(LONG.decode().splitlines(keepends=True)[:10])),
        (b"hello world", "hello"),
        (b"%s Or not.\n" % SENTENCE.encode(), SENTENCE),
        (b"Title\n\n%s\nThe end.\n" % SENTENCE.encode(), SENTENCE),
        (b'{\n  "a": {},\n  "b": 1\n}\n', "{}"),
    ],
    ids=range(12),
)
def test_an_honest_write_passes(make, before, after):
    file = make(before)
    stdout(file.do("write", content=after))
    assert file.path.read_bytes() == after.encode()


@pytest.mark.every_level
def test_any_bytes_come_and_go_as_base64(make):
    content = bytes(range(256))
    file = make(content)
    for report in file.do("read"), file.do("read", encoding="base64"):
        assert report["output"]["stdout_base64"] == encoded(content)
    stdout(file.do("write", content=encoded(content + b"\xe9\xe8"), encoding="base64"))
    stdout(file.do("edit", old=encoded(b"\xe9\xe8"), new=encoded(b"\0"), encoding="base64"))
    assert file.path.read_bytes() == content + b"\0"
    assert "not padded base64" in file.refuses("write", content="é", encoding="base64")


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        (b"\xe9\f" + URL, b"\xe9\f" + URL.replace(b"devpassword", b"[masked]")),
        (b"\xe9\x1b]0;%s\x07" % OWN.encode(), b"\xe9\x1b]0;[masked]\x07"),
        (b"\xe9 ghp_\x1b[0m%s." % (b"a" * 36), b"\xe9 [masked]."),
        (("= ghp_" + "a" * 36).encode("utf-16-le"), b"=\0 \0[masked]\0"),
    ],
    ids=["plain", "inside an escape", "around an escape", "UTF-16"],
)
def test_base64_is_masked_too(make, content, shown):
    file = make(content)
    for output in file.do("read")["output"], file.do("read", encoding="base64")["output"]:
        assert base64.b64decode(output["stdout_base64"]) == shown
        assert output["masked"] == 1 and "a\ufffda" not in output["stdout"]
    assert "[masked] where" in file.refuses("write", content=encoded(shown), encoding="base64")


def test_a_returned_file_says_that_it_was_altered(executor):
    output = executor.run(shell(f"echo {OWN} >a; echo b >b"), outputs=["a", "b"])["output"]
    assert [file.get("altered") for file in output["files"].values()] == [["masked"], None]
    assert "not the exact bytes" in output["notice"]


def test_a_large_file_is_read_in_ranges_and_edited(make):
    content = b"".join(f"line {n} é€\r\n".encode() * 100 for n in range(12000)) + b"end"
    assert len(content) > 20_000_000
    file, pieces, offset = make(content), [], 0
    while offset is not None:
        run = {"kind": "file", "action": "read", "path": "/data/f", "offset": offset}
        output = file.run(run, output=256 * KIB)["output"]
        pieces.append(output["stdout"].encode())
        offset = output["range"].get("next_offset")
        assert offset is None or f"Read on with offset {offset}." in output["notice"]
    assert b"".join(pieces) == content
    beyond = file.do("read", offset=1 << 62)["output"]
    assert beyond["range"] == {"offset": len(content), "length": 0, "size": len(content)}

    assert stdout(file.do("diff", old="end", new="fin")).count("\n+fin\n") == 1
    stdout(file.do("edit", old="end", new="fin"))
    assert file.path.read_bytes() == content[:-3] + b"fin"
    os.truncate(file.path, 65 * MIB)
    assert "larger than 64 MiB" in file.do("edit", old="fin", new="end")["reason"]


def test_no_range_shows_a_part_of_a_secret(make):
    start = b"-" * 300_000 + b"\n"
    content = start + URL + OWN.encode() + b"\n" + KEY
    file = make(content)
    for secret in b"devpassword", OWN.encode(), KEY_LINES[20]:
        at = content.index(secret)
        assert stdout(file.do("read", offset=at + 3, length=1)) == "[masked]"
        output = file.do("read", offset=at, length=4, encoding="base64")["output"]
        assert output["stdout_base64"] == encoded(b"[masked]")
    assert stdout(file.do("read", offset=len(start), length=30)).endswith("//app:[masked]")

    padded = make(b"postgres://app:" + b"\1" * 300_000 + b"devpassword@db")
    assert "cannot be checked" in padded.refuses("read", offset=300_015)


def test_an_edit_needs_exactly_one_match(make):
    file = make(b"aaa\r\nb\r\n")
    assert "more than once" in file.refuses("edit", old="aa", new="")
    assert "not found" in file.refuses("edit", old="c", new="")
    assert "carriage returns" in file.refuses("edit", old="a\nb", new="")
    assert "empty" in file.refuses("edit", old="", new="x")
    assert "no such file" in make(None).do("edit", old="a", new="b")["reason"]


def test_an_edit_neither_guesses_nor_uncovers_a_secret(make):
    file = make(URL)
    guesses = {file.refuses("edit", old=f"app:{guess}", new="") for guess in ("d", "x", "devp")}
    assert len(guesses) == 1
    assert "cannot be matched" in file.refuses("edit", old=":[masked]@", new="")
    for old, new in ("://", " "), ("@db", " db"), ("app:", "app:${"):
        assert "no longer be recognised" in file.refuses("edit", old=old, new=new)
    stdout(file.do("edit", old="@db/app", new="@other/app"))
    assert file.path.read_bytes() == URL.replace(b"@db", b"@other")


@pytest.mark.every_level
def test_a_change_keeps_the_mode_and_the_owner(make):
    file = make(b"one\n")
    file.path.chmod(0o750)
    before = file.path.stat()
    assert stdout(file.do("diff", old="one", new="two")).endswith("-one\n+two\n")
    stdout(file.do("edit", old="one", new="two"))
    stdout(file.do("write", content="three\n"))
    after = file.path.stat()
    assert (stat.S_IMODE(after.st_mode), after.st_uid) == (0o750, before.st_uid)
    assert (file.path.read_bytes(), os.listdir(file.folder)) == (b"three\n", ["f"])


def test_a_read_only_file_stays_and_one_that_cannot_be_renamed_is_changed(make):
    file = make(b"one and more\n")
    edit = {"kind": "file", "action": "edit", "path": "/data/f", "old": "one", "new": "1"}
    stdout(file.run(edit, mounts=[mount(file.path, "/data/f", write=True)]))
    assert file.path.read_bytes() == b"1 and more\n"
    file.path.chmod(0o444)
    assert "Permission denied" in file.refuses("write", content="x")


def test_a_write_to_a_full_disk_leaves_the_file(make):
    file = make(None)
    grant = {"mounts": [], "disk": 256 * KIB, "inputs": [{"name": "f", "text": "kept"}]}
    write = {"kind": "file", "action": "write", "path": "/work/f", "content": "x" * 300 * KIB}
    report = file.run(write, outputs=["f"], workspace={"expires_ms": 60000}, **grant)
    assert (report["status"], report["output"]["files"]["f"]["text"]) == ("failed", "kept")
    assert "No space left" in report["output"]["stderr"]
    report = file.run(write | {"content": "x"}, outputs=["f"], workspace={"expires_ms": 1}, **grant)
    assert report["output"]["files"]["f"]["text"] == "x"


def test_edits_at_once_are_all_kept(host, make):
    file = make(b"".join(b"<%d>" % n for n in range(20)) + b"-" * MIB)
    other = File(host, host.start(), None)
    other.folder = file.folder
    for n in range(20):
        edit = {"action": "edit", "path": "/data/f", "old": f"<{n}>", "new": ""}
        (file, other)[n % 2].send({"kind": "file"} | edit)
    for n in range(20):
        stdout((file, other)[n % 2].executor.report())
    assert file.path.read_bytes() == b"-" * MIB


@pytest.mark.parametrize(
    ("before", "members", "lines"),
    [
        (b"a\n", {"content": "a\r\n"}, ["-a", r"+a\u{D}"]),
        (b"ab\n", {"content": "a\x1b[2Kb\u202e\n"}, ["-ab", r"+a\u{1B}[2Kb\u{202E}"]),
        (b"a\fb\xe9\n", {"old": "\f", "new": ""}, [r"-a\u{C}b\xE9", r"+ab\xE9"]),
        (b"a\\u{D}\n", {"content": "a\r\n"}, [r"-a\u{5C}u{D}", r"+a\u{D}"]),
        (
            b"x://a:first@h\n",
            {"content": "x://a:second@h\n"},
            ["-x://a:[masked] (value 1)@h", "+x://a:[masked] (value 2)@h"],
        ),
    ],
    ids=["CR", "escape and bidi", "form feed and Latin-1", "a look-alike", "a secret"],
)
def test_a_diff_shows_what_cannot_be_seen(make, before, members, lines):
    file = make(before)
    assert stdout(file.do("diff", **members)).splitlines()[3:] == lines
    assert file.path.read_bytes() == before


def test_a_diff_masks_the_middle_of_a_key_and_says_so(make):
    output = make(KEY + b"port=1\n").do("diff", old="port=1", new="port=2")["output"]
    assert output["stdout"].splitlines()[2:4] == ["@@ -40,4 +40,4 @@", " [masked]"]
    assert (output["masked"], output["altered"]) == (3, {"stdout": ["masked"]})


def test_a_dry_run_spells_out_what_it_prints_and_is_bound_to_what_is_masked(make, executor):
    def dry(run, **sandbox):
        grant = {"isolation": executor.level} | sandbox
        executor.send_line(json.dumps(action(run, **grant) | {"wants_findings": True}))
        return executor.report()

    assert stdout(dry(shell(rf"printf 'a\fb\351 {OWN}'"))) == r"a\u{C}b\xE9 [masked]"
    delete = {"kind": "file", "action": "diff", "path": "/data/f"}
    first, same, other = (
        dry(delete, mounts=[mount(make(URL.replace(b"dev", start)).folder)])
        for start in (b"a", b"a", b"b")
    )
    assert stdout(first) == stdout(other)
    assert first["findings"] == same["findings"] != other["findings"]


@pytest.mark.parametrize(
    ("run", "sandbox"),
    [
        ({"kind": "file", "action": "read", "path": "/data/f"}, {}),
        ({"kind": "file", "action": "read", "path": "/data/f", "offset": 2}, {}),
        ({"kind": "file", "action": "read", "path": "/data/f", "encoding": "base64"}, {}),
        (shell("cp /data/f plan"), {"outputs": ["plan"]}),
    ],
    ids=["whole", "range", "base64", "returned file"],
)
def test_a_dry_run_is_bound_to_all_that_it_shows(make, executor, run, sandbox):
    def findings(content):
        grant = {"isolation": executor.level, "mounts": [mount(make(content).folder)]} | sandbox
        executor.send_line(json.dumps(action(run, **grant) | {"wants_findings": True}))
        return executor.report()["findings"]

    assert findings(b"rows: 1\n") == findings(b"rows: 1\n") != findings(b"rows: 9\n")


def test_a_diff_names_a_binary_file_and_foretells_a_refusal(make):
    digest = hashlib.sha256(b"\0\1").hexdigest()
    assert f"2 bytes, with the SHA-256 {digest}" in stdout(make(b"\0\1").do("diff"))
    file = make(URL)
    assert "with an edit" in file.refuses("diff", content=stdout(file.do("read")))
