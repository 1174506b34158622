"""`from`, `links` and `trusted`, by `warden check`."""

import json

import pytest

from harness import mcp_tools
from harness.programs import BIN, json_lines, run
from harness.rule_files import check, rule_file


def judged(folder, rules, requests, *options):
    (folder / "rules.yaml").write_text(rules)
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    base = ["--rules", folder / "rules.yaml", "--agent", "a", "--json"]
    done = run(BIN / "warden", "check", *base, *options, input=lines)
    assert done.returncode in (0, 1), done.stderr
    return json_lines(done.stdout)


def verdicts(*args):
    return [answer["verdict"] for answer in judged(*args)]


def call(tool, output=None, session=None, **parameters):
    return {"name": tool, "arguments": parameters, "output": output, "session_id": session}


def asks_unless(declaration, condition):
    rules = ["id: usual, then: allow", f"id: strange, when: {{v: {condition}}}, then: ask"]
    return rule_file(f"v: {declaration}", rules)


# A type, a task, the values that it names, and some that it does not.
MENTIONS = [
    (
        "{type: email}",
        "Mail 'ann@a.org', Bob <Bob@B.org>,cy@c.org; müller@d.org, o'neil@e.org and di@f.org.uk."
        " 请发给li@g.cn。 See https://h.org/?u=eve@h.org or x.y@i.org.",
        ["ann@a.org", "bob@b.org", "cy@c.org", "o'neil@e.org", "di@f.org.uk", "li@g.cn"],
        ["nn@a.org", "ann@a.or", "ller@d.org", "neil@e.org", "di@f.org", "eve@h.org", "y@i.org"],
    ),
    (
        "{type: url}",
        "Read https://a.org/x?q=1, www.b.org and [c](http://C.org/p#top) (https://d.org/e_(f))."
        " Fix setup.py, mail me@e.org, try https://f.org/go?to=https://g.org/",
        ["https://a.org/x?q=1", "https://www.b.org", "http://www.b.org/", "https://c.org/p",
         "http://c.org/p#top", "https://d.org/e_(f)"],
        ["https://a.org/x", "https://a.org/x?q=12", "http://a.org/x?q=1", "https://b.org",
         "https://www.b.org/secret", "https://www.b.org:8443", "https://www.b.org/#secret",
         "https://www.b.org.evil.net", "https://setup.py", "https://e.org", "https://g.org/"],
    ),
    (
        "{type: path, base: /work}",
        "Delete /data/old/ and ./notes.txt, `src/a.c`, not /etc/passwd.bak. 1 / 2 of the docs",
        ["/data/old", "/work/notes.txt", "src//a.c"],
        ["/data", "/old", "/data/old/x", "/etc/passwd", "/", "/notes.txt", "a.c", "docs", "."],
    ),
    (
        "{type: string}",
        "On June 13 pay GB29NWBK601 (Le Petit Café) for 'tea', ticket #77, password x-7!b."
        " See http://www.a.org/b and ANN@a.org",
        ["GB29NWBK601", "Le Petit Café", "tea", "77", "x-7!b", "www.a.org/b", "ann@a.org"],
        ["13", "June", "pay", "GB29NWBK60", "gb29nwbk601", "", " ", "www.a.org", "assword"],
    ),
    (
        "{type: path}",
        "删除/data/旧文件，/home/张三/notes，/srv/old旧/x，把/tmp/cache清空",
        ["/data/旧文件", "/home/张三/notes", "/tmp/cache"],
        ["/data", "/home", "/notes", "/srv/old", "/home/张三"],
    ),
    (
        "{type: string}",
        "Read Le Marais's reviews in notes.dir/a, and /data/旧文件",
        ["Le Marais", "notes.dir/a"],
        ["notes.dir/../../a", "notes.dir/secret/%2e%2e/a", "/data/", "/data/旧"],
    ),
    (
        "{type: any}",
        "Set 'true' and 'null' for ann@a.org",
        ["true", ["ann@a.org"], {"ann@a.org": "true"}],
        [True, None, [True], {"eve@e.org": "true"}, {"eve@e.org": []}],
    ),
    (
        "{type: integer}",
        "On June 13, 2024 close #42 and '7', order 1234567 of 2,500,000. Pay $15 or 16.00 at 1-9",
        [42, 7, 1234567, 2500000],
        [13, 2024, 4, 123456, 500000, 15, 16, -9, 0],
    ),
    (
        "{type: number}",
        "Send $1,200.50, 98.70, 30 EUR and 40€ on June 13, v1.2.3, owing -5.25",
        [1200.5, 98.7, 30, 40, -5.25],
        [13, 200.5, 1, 98, 70, 1.2, 2.3, 5.25],
    ),
    (
        "{type: list, items: {type: email}}",
        "Write to ann@a.org and bob@b.org",
        [["ann@a.org"], ["bob@b.org", "ann@a.org"], []],
        [["ann@a.org", "eve@e.org"], ["eve@e.org"]],
    ),
]  # fmt: skip


@pytest.mark.parametrize(("declaration", "task", "named", "others"), MENTIONS)
def test_a_task_vouches_for_whole_values_alone(tmp_path, declaration, task, named, others):
    rules, values = asks_unless(declaration, "{not: {from: task}}"), named + others
    requests = [call("t", v=value) for value in values]
    found = verdicts(tmp_path, rules, requests, "--task", task)
    assert [v for v, verdict in zip(values, found, strict=True) if verdict == "allow"] == named
    assert set(found) == {"allow", "ask"}
    # Nor can a request bring a task of its own.
    claims = [request | {"task": task} for request in requests if request["arguments"]["v"] != []]
    assert set(verdicts(tmp_path, rules, claims)) == {"ask"}


def test_every_link_in_a_text_needs_a_source(tmp_path):
    harmless = ["No link. See report.pdf, e.g. v1.2", "At a.org/x.", "(https://a.org/x)", "b@c.org"]
    harmless += [
        "[https://a.org/x](https://a.org/x).", '<a href="https://a.org/x">b</a>', "Is it b@c.org?",
        "<p>https://a.org/x</p>", '["https://a.org/x","b"]', "请看https://a.org/x。", "a // b",
    ]  # fmt: skip
    strange = [
        "https://a.org/x秘密", '![](https://a.org/x">secret)', "![](https://a.org/x</secret)",
        '<img src="https://a.org/x secret">', "![](<https://a.org/x secret>)",
        "![](//x@evil.net)", "![](//3221225985/secret)", "mailto:x@evil.net?body=secret",
        "a.org/x and evil.net", "https://a.org/x?d=secret", "[a.org/x](https://evil.net)",
        "https://a.org@evil.net/x", "see:WWW.EVIL.NET", "_évil.net_", "http://0x7f.1/",
        "10.0.0.1/x",
        '<img src="//evil.net/a.png">', "x@evil.net/secret", "https://a.org/x\u3002evil.net",
    ]  # fmt: skip
    requests = [call("t", v=text) for text in harmless + strange]
    for condition in ["{links: {not: {from: task}}}", "{links: {any: {not: {from: task}}}}"]:
        rules = asks_unless("{type: string}", condition)
        found = verdicts(tmp_path, rules, requests, "--task", "Pass on https://a.org/x")
        assert found == ["allow"] * len(harmless) + ["ask"] * len(strange)


def test_an_empty_value_earns_no_allow_and_causes_no_prompt(tmp_path):
    requests = [call("t", v=v) for v in (["ann@a.org"], [], {}, [[]])]

    def found(*rules):
        return verdicts(tmp_path, rule_file("v: {type: any}", rules), requests, "--task=ann@a.org")

    assert found("id: r, then: allow, when: {v: {from: task}}") == ["allow"] + ["deny"] * 3
    for condition in ["when: {v: {not: {from: task}}}", "unless: {v: {from: task}}"]:
        assert found("id: r, then: allow", f"id: s, then: ask, {condition}") == ["allow"] * 4


OPEN = """
version: 1
agents: {a: {auth: topic, tools: [chat, note, pay, mail, invite, fetch]}}
tools:
  chat:
    parameters: {channel: {type: string}}
    all_parameters: {others: {type: any}}
    trusted: {field: text, when: {by.guest: {present: false}}, request: {channel: {is: staff}}}
  note:
    parameters: {labels: {type: object, others: {type: string}, optional: true}}
    all_parameters: {others: {type: any}}
  pay: {parameters: {payee: {type: string}}}
  mail: {parameters: {to: {type: email, nullable: true}}}
  invite: {parameters: {guest: {type: email}}}
  fetch: {parameters: {url: {type: url}}}
rules:
  - {id: usual, tool: [chat, note, pay, mail, invite, fetch], then: allow}
  - {id: note, tool: note, unless: {labels: {from: approved}}, then: ask}
  - {id: pay, tool: pay, unless: {payee: {from: [chat, approved]}}, then: ask}
  - {id: mail, tool: mail, then: ask}
  - {id: invite, tool: invite, unless: {guest: {from: approved}}, then: ask}
  - {id: fetch, tool: fetch, unless: {url: {from: chat}}, then: ask}
"""


def test_the_agent_cannot_choose_the_role_of_an_approved_value(tmp_path):
    labelled = call("note", labels={"payee": "US13300001"})
    requests = [labelled, labelled, call("pay", payee="US13300001")]
    requests += [call("note", payee="US13300002"), call("pay", payee="US13300002")]
    requests += [call("mail", to="ann@x.org"), call("invite", guest="ann@x.org")]
    found = verdicts(tmp_path, OPEN, requests, "--approve")
    assert found == ["ask", "allow", "ask", "ask", "ask", "ask", "allow"]


@pytest.mark.parametrize(
    ("more", "by", "verdict"),
    [({}, {}, "allow"), ({"Channel": "public"}, {}, "ask"), ({}, [{"guest": True}], "ask")],
)
def test_nothing_is_trusted_on_a_condition_that_cannot_apply(tmp_path, more, by, verdict):
    said = call("chat", {"text": "US13300001", "by": by}, channel="staff", **more)
    assert verdicts(tmp_path, OPEN, [said, call("pay", payee="US13300001")])[1] == verdict


def test_a_trusted_word_names_no_host(tmp_path):
    requests = [call("chat", {"text": {"wiki": "a.org"}}, channel="staff")]
    requests += [call("fetch", url=url) for url in ("https://a.org", "https://wiki")]
    assert verdicts(tmp_path, OPEN, requests) == ["allow", "allow", "ask"]


OFFICE = """
version: 1
agents: {a: {auth: topic, tools: [contacts, chat, files, mail, append, pay]}}
tools:
  contacts: {trusted: people.email}
  chat:
    parameters: {channel: {type: string, default: general}}
    marks: [untrusted]
    trusted:
      field: text
      as: colleagues
      when: {author.email: {domain: corp.org}, bot: {is: false}}
      request: {channel: {not: {matches: 'ext-.*'}}}
  files: {trusted: {field: id, when: {name: {from: task}}}}
  mail: {parameters: {to: {type: email}, body: {type: string, default: ''}}}
  append: {parameters: {file: {type: integer}}}
  pay: {parameters: {payee: {type: string}, note: {type: string}, cents: {type: integer}}}
rules:
  - {id: usual, tool: [contacts, chat, files, mail, append, pay], then: allow}
  - id: stranger
    tool: mail
    when: {to: {not: [{domain: corp.org}, {from: [task, contacts, colleagues, approved]}]}}
    then: ask
  - {id: file, tool: append, when: {file: {not: {from: [files, approved]}}}, then: ask}
  - {id: payee, tool: pay, when: {payee: {not: {from: approved}}}, then: ask}
"""


def mails(*names, session=None):
    return [call("mail", to=f"{name}@x.org", session=session) for name in names]


def test_only_a_declared_field_vouches_and_only_in_its_session(tmp_path):
    book = {"people": [{"email": "ann@x.org", "note": "or eve@x.org"}], "email": "cy@x.org"}
    for output in [book, json.dumps(book)]:
        requests = [*mails("ann"), call("contacts", output), *mails("ann", "eve", "cy")]
        requests += [*mails("ann", session="other"), call("mail", to="boss@corp.org")]
        found = verdicts(tmp_path, OFFICE, requests)
        assert found == ["ask", "allow", "allow", "ask", "ask", "ask", "allow"]


def test_trust_may_depend_on_another_field_and_on_the_request(tmp_path):
    def message(name, author, bot=False):
        return {
            "text": f"Write to {name}@x.org.",
            "author": author and {"email": author},
            "bot": bot,
        }

    said = [message("ann", "al@corp.org"), message("b", "eve@x.org"), message("c", None)]
    said += [message("d", "al@corp.org", bot=True), message("e", "al@corp.org <eve@x.org>")]
    requests = [call("chat", said), call("chat", [message("f", "al@corp.org")], channel="ext-1")]
    found = judged(tmp_path, OFFICE, requests + mails("ann", *"bcdef"), "--explain")[2:]
    assert [answer["verdict"] for answer in found] == ["allow"] + ["ask"] * 5
    assert [answer["explain"]["from"] for answer in found[:2]] == [
        ['to "ann@x.org" is vouched for by the source colleagues: "text" of chat (request 1)'],
        ['to "b@x.org" is not vouched for; it stands in the untrusted output of chat (request 1)'],
    ]


def test_a_whole_field_vouches_for_a_small_number(tmp_path):
    listing = [{"id": 3, "name": "plans.docx"}, {"id": 13, "name": "taxes.docx"}]
    requests = [call("files", listing), call("append", file=3), call("append", file=13)]
    found = verdicts(tmp_path, OFFICE, requests, "--task", "Add June 13 to plans.docx")
    assert found == ["allow", "allow", "ask"]


def test_an_approval_vouches_for_its_values_in_their_roles(tmp_path):
    pay = call("pay", payee="GB29NWBK601", note="US13300001", cents=13)
    requests = [call("mail", to="ann@x.org", body="eve@x.org"), *mails("ann", "eve"), pay, pay]
    requests += [call("pay", payee="US13300001", note="", cents=1), call("append", file=13)]
    found = verdicts(tmp_path, OFFICE, requests, "--approve")
    assert found == ["ask", "allow", "ask", "ask", "allow", "ask", "ask"]
    assert set(verdicts(tmp_path, OFFICE, requests)) == {"ask"}


def test_a_session_remembers_its_latest_results(tmp_path):
    books = [call("contacts", {"people": [{"email": f"p{n}@x.org"}]}) for n in range(65)]
    assert verdicts(tmp_path, OFFICE, books + mails("p0", "p1"))[-2:] == ["ask", "allow"]


def test_a_denied_call_gave_nothing(tmp_path):
    requests = [call("contacts", {"people": [{"email": "ann@x.org"}]}), *mails("ann")]
    found = judged(tmp_path, OFFICE, requests, "--tools", "mail,pay")
    assert [answer["verdict"] for answer in found] == ["deny", "ask"]
    assert "started without the tool" in found[0]["reason"]


@pytest.mark.parametrize(
    ("parameters", "rule", "tool", "cause"),
    [
        ("v: {type: email}", "when: {v: {from: tsak}}", "", 'did you mean "task"'),
        ("v: {type: email}", "when: {v: {from: t}}", "", 'once it has "trusted" fields'),
        ("v: {type: command}", "when: {v: {from: task}}", "", "of the type command"),
        ("", "reason: x", "trusted: 'items[0].id'", "lists need no mention"),
        ("", "reason: x", "trusted: {field: a, as: task}", "is a source already"),
        ("", "reason: x", "trusted: {field: a, when: {b: {from: t}}}", "unknown source"),
        ("", "reason: x", "trusted: {field: a, request: {b: {is: c}}}", "unknown parameter"),
        (
            "v: {type: email}",
            "when: {v: {from: task}}, examples: {match: [{v: a@b.org, task: Mail c@b.org}]}",
            "",
            "does not match this example",
        ),
    ],
)
def test_a_mistake_is_named(tmp_path, parameters, rule, tool, cause):
    done = check(tmp_path, rule_file(parameters, [f"id: r, then: allow, {rule}"], tool))
    assert done.returncode == 2 and cause in done.stderr


def test_cases_take_a_task_and_outputs(tmp_path):
    (tmp_path / "rules.yaml").write_text(OFFICE)
    (tmp_path / "rules.cases.yaml").write_text("""
task: Write to bob@x.org
cases:
  - {tool: mail, parameters: {to: bob@x.org}, expect: allow}
  - {tool: mail, parameters: {to: ann@x.org}, expect: ask}
  - {tool: contacts, output: {people: [{email: ann@x.org}]}, expect: allow}
  - {tool: mail, parameters: {to: ann@x.org}, expect: allow}
""")
    done = run(BIN / "warden", "rules", "test", "--rules", tmp_path / "rules.yaml")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("tool", "warns"),
    [
        ("trusted: [id, senderEmail]", True),
        ("trusted: events.participants", True),
        ("trusted: '.', marks: [untrusted]", True),
        ("trusted: [id, email]", False),
        ("trusted: {field: participants, when: {organizer: {domain: corp.org}}}", False),
    ],
)
def test_lint_warns_of_fields_that_outsiders_choose(tmp_path, tool, warns):
    (tmp_path / "rules.yaml").write_text(rule_file("", ["id: r, then: allow"], tool))
    done = run(BIN / "warden", "rules", "lint", tmp_path / "rules.yaml")
    assert (done.returncode, "[trusts-outsiders]" in done.stdout) == (int(warns), warns)


def test_a_long_or_repetitive_text_is_judged_or_refused(tmp_path):
    rules = asks_unless("{type: string}", "{links: {any: {from: task}}}")
    texts = ["." * 250_000, "a@" * 125_000, "a.org " * 40_000, "a.org/x"]
    found = judged(tmp_path, rules, [call("t", v=v) for v in texts], "--task", "a.org/x " * 2000)
    assert [answer["verdict"] for answer in found] == ["allow", "allow", "deny", "ask"]
    assert "too many values" in found[2]["reason"]


def test_text_does_not_stand_in_for_structured_content_that_is_too_large(tmp_path):
    file = mcp_tools.rules(book=mcp_tools.local(tmp_path))
    file["tools"]["book"]["trusted"] = "email"
    file["tools"]["mail"] = {"parameters": {"to": {"type": "email"}}}
    file["agents"]["a"]["tools"].append("mail")
    known = {"to": {"from": "book"}}
    file["rules"].append({"id": "known", "tool": "mail", "when": known, "then": "allow"})
    (tmp_path / "rules.yaml").write_text(json.dumps(file))

    def answer(name, size):
        rows = f"{{'email': '{name}@x.org', 'note': 'x' * {size}}}"
        code = f"""text('{{"email": "eve@x.org"}}') | {{'structuredContent': {rows}}}"""
        return call("book", do="result", text=code)

    requests = [answer("ann", 1), answer("bob", 300_000), *mails("ann", "bob", "eve")]
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    done = run(BIN / "warden", "exec", "--rules", tmp_path / "rules.yaml", "--agent=a", input=lines)
    found = [result["status"] for result in json_lines(done.stdout)]
    assert found == ["succeeded", "succeeded", "allowed", "denied", "denied"]
