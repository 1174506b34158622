"""Every page is accessible in light and dark, fits a phone, and keeps hostile text as text."""

from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace

import pytest
import yaml

from harness import axe, history
from harness.shop import Shop
from harness.web import ask, ask_many, asking_rules, button, link, open_as, signed_in

HOSTILE = "</code></pre></a><b data-hostile>\"'><img data-hostile src=x>\u202e{{csrf}}"
SUM = "5e" * 32

# Each of these asks, with a hostile reason. Only `export`, `stage` and `apply` are ever run.
TOOLS = r"""
edit:
  parameters: {path: {type: path, base: /data}, content: {type: string}}
  run: {kind: file, action: write, path: '${path}', content: '${content}'}
  sandbox: {mounts: [{host: data, at: /data, write: true}]}
  preview: diff
export:
  parameters: {text: {type: string}}
  run: {kind: code, language: shell, source: 'cp in.txt "<b>.txt"; printf "\377" >chart.png'}
  sandbox: {inputs: {in.txt: {text: '${text}'}}, outputs: [<b>.txt, chart.png, absent.csv]}
refund:
  parameters: {payment: {type: string}, cents: {type: integer}}
  run:
    kind: http
    method: POST
    url: https://payments.example.org/v2/payments/${payment}/refunds
    headers: {Accept: application/json}
    body: {amount: '${cents}', currency: EUR}
    auth: {secret: key}
mail:
  parameters: {to: {type: email}, text: {type: string}}
  run:
    kind: email
    server: smtp://mail.example.org:587
    auth: {secret: key, user: support}
    from: support@example.org
    to: '${to}'
    subject: Your refund
    body: '${text}'
stage:
  parameters: {text: {type: string}}
  run:
    kind: code
    language: shell
    source: >-
      t=$(cat in.txt); n=$(echo "$t" | tr / _); cd /data; rm old.txt; echo "$t" >"$n";
      ln -s "$t" link; echo "$t" >run; chmod +x run; touch $(seq 25)
  hide: ['**/.env']
  sandbox: {inputs: {in.txt: {text: '${text}'}}, mounts: [{host: data, at: /data, write: staged}]}
apply:
  run: {kind: changes, action: apply}
  sandbox: {mounts: [{host: data, at: /data, write: staged}]}
publish:
  run: {kind: command, command: [/data/run]}
  hide: ['**/.env']
  sandbox: {mounts: [{host: data, at: /data, write: staged}], network: ['example.org:443']}
rows:
  parameters: {query: {type: sql}}
  run: {kind: sql, statement: '${query}'}
deploy:
  parameters: {text: {type: string}}
  run: {kind: command, command: [/opt/deploy]}
  mask: ['EMPLOYEE-\d{6}']
  sandbox:
    env: {API: 'http://127.0.0.1:8001'}
    network:
      - '*.example.org:443'
      - {door: 8001, to: 'https://cluster.example.org:6443', auth: {secret: key}, methods: [GET]}
    inputs: {notes.txt: {text: '${text}'}}
    outputs: [reports.txt]
    workspace: true
    secrets: {TOKEN: key}
    pins: {/opt/deploy: SUM}
    image: {file: /srv/deploy.tar.gz, sha256: SUM}
""".replace("SUM", SUM)


def tick(page):
    page.get_by_role("checkbox").first.check()


def deny_ticked(page):
    tick(page)
    page.get_by_role("checkbox").first.evaluate("box => box.value = 'gone'")
    button(page, "Deny ticked").click()


def review_grant(page):
    page.get_by_text("Approve it for a while").click()
    button(page, "Review the grant").click()


def change_wrongly(page):
    button(page, "Approve with a change…").click()
    page.get_by_role("textbox", name="cents").fill(HOSTILE)
    button(page, "Approve the change").click()


def wrong_password(page):
    page.get_by_label("Name").fill(HOSTILE)
    page.get_by_label("Password").fill(HOSTILE)
    button(page, "Sign in").click()


# name: (who is signed in, the address with the members of `scene`, what to do there, text it has)
PAGES = {
    "sign-in": (None, "/signin", None, "No password?"),
    "sign-in refused": (None, "/signin?next={hostile}", wrong_password, "is wrong"),
    "sign-in link": (None, "{link}", None, "works once"),
    "inbox": ("admin1", "/", tick, "Deny ticked"),
    "inbox with a flood": ("admin1", "/?tool=anyone", None, "9 more"),
    "inbox empty": ("auditor1", "/?agent={hostile}&tool={hostile}", None, "Nothing is waiting"),
    "denied": ("admin1", "/", deny_ticked, "Denied 0 of 1"),
    "request waiting": ("admin1", "{waiting}", None, "Earlier in this session"),
    "request replaced": ("admin1", "{replaced}", None, "Open the newer request"),
    "request ended": ("auditor1", "{ended}", None, "Exit code"),
    "preview and grant offer": ("admin1", "{edit}", None, "A dry run of"),
    "change refused": ("admin1", "{refund}", change_wrongly, "is not JSON"),
    "changed request": ("admin1", "{changed}", None, "made this by changing"),
    "request that was changed": ("admin1", "{original}", None, "Open the changed request"),
    "rules tightened": ("admin1", "{tightened}", None, "held to these terms"),
    "rules now deny": ("admin1", "{forbidden}", None, "cannot be approved"),
    "http": ("admin1", "{refund}", None, "/refunds"),
    "email": ("admin1", "{mail}", None, "Mail server"),
    "every sandbox grant": ("admin1", "{deploy}", None, "Root image"),
    "result with files": ("auditor1", "{export}", None, "not returned"),
    "denied with a note": ("auditor1", "{rejected}", None, "A person said no"),
    "grant draft": ("admin1", "{edit}?for=900000&uses=2", None, "not saved yet"),
    "change set": ("admin1", "{apply}", tick, "New executables"),
    "change set and grant draft": ("admin1", "{apply}", review_grant, "not saved yet"),
    "job on a change set": ("admin1", "{publish}", None, "Files hidden from the job"),
    "change set applied": ("admin1", "{applied}", None, "Left out"),
    "changed rows": ("admin1", "{rows}", None, "The rows that would change"),
    "undo": ("admin1", "{applied}/undo", None, "Undo these changes?"),
    "grants": ("admin1", "/grants", None, "does nothing"),
    "agents": ("admin1", "/agents", None, "Unfreeze"),
    "overview": ("auditor1", "/overview?period=7d", None, "Half were answered"),
    "freeze": ("admin1", "/agents/worker/freeze", None, "Yes, freeze"),
    "audit": ("auditor1", "/audit", None, "Older requests"),
    "audit by request": ("auditor1", "/audit?session=night", None, "said no"),
    "audit events": ("auditor1", "/audit?of=events", None, "Older events"),
    "audit slip": ("auditor1", "/audit?since={hostile}&kind={hostile}", None, "takes a span"),
    "audit session": ("auditor1", "/sessions?session=night", None, "its last call"),
    "audit session with changes": ("auditor1", "/sessions?session=second", None, "old.txt"),
    "audit counts": ("auditor1", "/audit?by=tool,status", None, "write_file"),
    "audit story": ("auditor1", "{story}", None, "job.claimed"),
    "not found": ("admin1", "/requests/{hostile}", None, "Not found"),
}
WIDTHS = [320, 1280]
SCHEMES = ["light", "dark"]
TOO_WIDE = "document.documentElement.scrollWidth > document.documentElement.clientWidth"


@pytest.fixture(scope="module")
def shop(servers, tmp_path_factory):
    with closing(Shop(servers[1], tmp_path_factory.mktemp("shop"))) as shop:
        yield shop


@pytest.fixture(scope="module")
def scene(module_stack, shop):
    rules = asking_rules()
    rules["agents"]["worker"]["owner"] = "approver1"
    rules["agents"]["retired"] = {"auth": "topic", "tools": ["anyone"]}
    rules["agents"]["flooder"] = {"auth": "topic", "tools": ["anyone"]}
    rules["secrets"] = {"key": {"env": "KEY", "hand_to_jobs": True}}
    for name, tool in yaml.safe_load(TOOLS).items():
        rules["tools"][name] = tool
        rules["agents"]["worker"]["tools"].append(name)
        rules["rules"].append({"id": name, "tool": name, "then": "ask", "reason": HOSTILE})
    rules["rules"].append({"id": "diffs", "tool": "edit.diff", "then": "allow"})
    for rule in rules["rules"]:
        if rule["tool"] in ("write_file", "edit", "apply"):
            rule["approval"] = {"exclude_owner": True, "grant": {"for": "1h", "uses": 5}}
    settings = {"rejection_memory": "1h"}  # the last tests come minutes later
    s = module_stack(rules, settings | shop.executor_settings())
    token = s.add_user("admin1", role="admin", groups=["*"])
    s.add_user("approver1")
    s.add_user("auditor1", role="auditor")
    s.run("agent", "freeze", "retired")

    claims = {"session_id": "night", "justification": HOSTILE, "source_log_line": HOSTILE}
    ended = ask(s, "shell", {"script": f"cat <<'END'\n{HOSTILE}\nEND"}, **claims)
    ended.decide("approve", token)
    ended.result()
    rejected = ask(s, "anyone", {"text": HOSTILE}, **claims)
    rejected.decide_on_page("deny", signed_in(s, "admin1"), note=f"Not now.\r\n{HOSTILE}")
    granted = ask(s, "write_file", {"path": "/data/granted", "content": HOSTILE}, **claims)
    granted.decide_on_page("grant", signed_in(s, "admin1"), uses=2, **{"for": 3_600_000})
    ask(s, "hurried", **claims).result()
    ask(s, "anyone", {"text": "x" * 20_000}, **claims)
    ask(s, "run_command", {"command": ["echo", HOSTILE.replace("\u202e", "")]}, **claims)
    twice = {"path": "/data/app.conf", "content": HOSTILE}
    replaced, waiting = (ask(s, "write_file", twice, **claims) for _ in range(2))

    (s.data / "app.conf").write_text(f"workers = 4\n{HOSTILE}\n")
    more = {
        "edit": ask(s, "edit", {"path": "app.conf", "content": "workers = 8\n"}),
        "export": ask(s, "export", {"text": HOSTILE}),
        "refund": ask(s, "refund", {"payment": "p-17", "cents": 1200}),
        "mail": ask(s, "mail", {"to": "customer@example.org", "text": f"Hello,\n{HOSTILE}"}),
        "deploy": ask(s, "deploy", {"text": HOSTILE}, session_id="day"),
    }
    shop.connection.execute("UPDATE orders SET note = %s WHERE id = 2", [HOSTILE])
    shop.sql('ALTER TABLE orders RENAME note TO "<img src=x onerror=alert(1)>"')
    more["rows"] = ask(s, "rows", {"query": "update orders set total = 7, placed_at = now()"})
    more["original"] = ask(s, "two", {"text": HOSTILE})
    more["original"].decide("approve", token, "--set", "text=billing@p\u0430ypal.example")
    [changed] = s.sql("SELECT amended FROM amendments")
    more["export"].decide("approve", token)
    more["export"].result()

    (s.data / "old.txt").write_text(HOSTILE)
    for session, name in (("first", "apply"), ("second", "applied")):
        staged = ask(s, "stage", {"text": HOSTILE}, session_id=session)
        staged.decide("approve", token)
        assert staged.result()["status"] == "succeeded"
        more[name] = ask(s, "apply", {}, session_id=session)
    more["publish"] = ask(s, "publish", {}, session_id="first")
    more["applied"].decide("approve", token, "--omit", "/data/old.txt")
    assert more["applied"].result()["status"] == "succeeded"

    ask_many(s, "flooder", "anyone", [{"text": str(n)} for n in range(12)])
    more |= {"tightened": ask(s, "sre"), "forbidden": ask(s, "web_only")}
    s.add_user("approver2")
    dead = ask(s, "write_file", {"path": "/data/dead", "content": ""})
    dead.decide_on_page("grant", signed_in(s, "approver2"), uses=2, **{"for": 3_600_000})
    s.run("user", "set", "approver2", "--role", "auditor")
    by_id = {rule["id"]: rule for rule in rules["rules"]}
    by_id["sre-1"]["approval"]["count"] = 2
    del by_id["web_only-1"]["approval"]
    by_id["web_only-1"] |= {"then": "deny", "reason": HOSTILE}
    s.reload_rules(rules)

    day, minute = timedelta(days=1), timedelta(minutes=1)
    history.add(s, "succeeded", 12_000, minute, over=6 * day)
    history.add(s, "succeeded", 3000, 2 * day, over=day)
    history.add(s, "denied", 40, day, over=day / 2)
    history.add(s, "allowed", 30, day, over=5 * day, rules=["a" * 64], by="admin1", after=minute)
    s.sql("TRUNCATE verdict_sums")

    more |= {"waiting": waiting, "replaced": replaced, "ended": ended, "rejected": rejected}
    places = {name: asked.path for name, asked in more.items()}
    places["changed"] = f"/requests/{changed['amended']}"
    places["story"] = f"/audit/{ended.id}"
    places["link"] = link(s, "approver1").removeprefix(s.url)
    places["hostile"] = "".join(f"%{byte:02X}" for byte in HOSTILE.encode())
    return SimpleNamespace(s=s, places=places, asked=more, token=token)


def visit(scene, page, name):
    account, address, act, text = PAGES[name]
    address = address.format(**scene.places)
    if account:
        open_as(scene.s, page, account, address)
    else:
        page.goto(scene.s.url + address)
    if act:
        act(page)
    page.locator("main").get_by_text(text).first.wait_for()
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")


@pytest.mark.parametrize("name", PAGES)
def test_the_page_is_accessible_fits_and_holds_no_markup_of_others(scene, page, name):
    complaints = []
    page.on("pageerror", complaints.append)
    page.on("console", lambda m: "Content Security" in m.text and complaints.append(m.text))
    visit(scene, page, name)
    assert page.locator("[data-hostile]").count() == 0
    assert "\u202e" not in page.content()
    assert complaints == []
    for width, scheme in zip(WIDTHS, SCHEMES, strict=True):
        page.set_viewport_size({"width": width, "height": 720})
        page.emulate_media(color_scheme=scheme)
        assert not page.evaluate(TOO_WIDE)
        assert axe.violations(page) == {}


def test_all_that_a_job_is_granted_is_said_in_words_and_has_room(scene, page):
    visit(scene, page, "every sandbox grant")
    facts = page.locator("#sandbox dl > div").evaluate_all(
        "all => all.map(e => [e.children[0].innerText, e.children[1].innerText, e.offsetWidth])"
    )
    wide = {label: text for label, text, width in facts if width > 400}
    assert wide.pop("Inputs").startswith("notes.txt, with this text:\n    </code>")
    assert wide == {
        "Folders": "none",
        "Network": "*.example.org:443\n"
        "port 8001 leads to https://cluster.example.org:6443/, with the secret key, only GET",
        "Variables": "API=http://127.0.0.1:8001",
        "Files returned": "reports.txt",
        "Workspace": "the session's, which is then kept for 1d",
        "Secrets that the job holds": "TOKEN: key",
        "Pinned files": f"/opt/deploy: {SUM}",
        "Root image": f"file: /srv/deploy.tar.gz\nsha256: {SUM}",
        "Masked in output": r"EMPLOYEE-\d{6}",
    }


def test_the_review_of_a_grant_has_one_way_to_say_yes_and_a_way_back(scene, page):
    visit(scene, page, "grant draft")
    assert page.locator("button.primary").all_inner_texts() == ["Save the grant"]
    button(page, "Go back without a grant").click()
    button(page, "Approve").wait_for()


@pytest.mark.parametrize(
    ("tool", "parameters", "how"),
    [
        ("write_file", {"path": "/data/granted", "content": HOSTILE}, "through a grant"),
        ("anyone", {"text": HOSTILE}, "by denying the same action just before"),
    ],
)
def test_a_decision_without_a_prompt_is_shown_as_one(scene, tool, parameters, how):
    s, browser = scene.s, signed_in(scene.s, "auditor1")
    request_id = s.ask("worker", tool, parameters, session_id="night")
    assert s.result("worker", request_id)["decided_by"] == ["admin1"]
    [row] = s.sql("SELECT id FROM requests WHERE request_id = %s", request_id)
    assert how in browser.get(f"/requests/{row['id']}").text
    assert how not in browser.get(scene.places["rejected"]).text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("export", '"absent.csv":{"problem":"missing"}'),
        ("edit", "barred, as the agent's owner: approver1"),
        ("replaced", "replaced_by: "),
        ("apply", "Diff of /data/run\n    | @@"),
        ("rejected", "Not now.\n    | </code>"),
    ],
)
def test_the_terminal_shows_the_same_and_keeps_it_text(scene, name, text):
    shown = scene.asked[name].decide("show", scene.token).stdout
    assert text in shown
    assert "\u202e" not in shown


def test_axe_sees_a_fault(scene, page):
    visit(scene, page, "sign-in")
    page.evaluate("document.querySelector('label').remove()")
    assert "label" in axe.violations(page)
