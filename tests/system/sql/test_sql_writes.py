"""A write is tried, rules and people judge its rows, and only those rows change."""

import json
import os
import pty
import runpy
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import yaml

from harness import ROOT, json_lines, wait_for
from harness.model import model_api
from harness.programs import PATIENCE
from harness.proxy import PostgresLink, PostgresProxy
from harness.shop import ALL_ROWS, TRIED, rules_with, table_of
from harness.slack import Slack, link_member, wait_until_sent
from harness.terminal import read_question, start
from harness.web import ask, signed_in

AUDITED = """
CREATE TABLE history (id bigserial PRIMARY KEY, at timestamptz DEFAULT now(), new jsonb);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN INSERT INTO history (new) VALUES (to_jsonb(NEW)); RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER noted AFTER INSERT OR UPDATE ON orders INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION note();
"""


@pytest.fixture(scope="module")
def slack():
    with Slack() as slack:
        yield slack


@pytest.fixture(scope="module")
def s(module_stack, shop, slack):
    """The example's rules, with more tools. The executor has a role that owns nothing."""
    rules = yaml.safe_load((ROOT / "examples/cleanup/rules.yaml").read_text())
    rules["tools"] |= {name: rules_with([])["tools"]["sql"] for name in ("bounded", "guarded")}
    rules["agents"]["worker"]["tools"] += ["bounded", "guarded"]
    terms = {"group": "dba", "grant": {"for": "1h"}}
    rules["rules"] = [
        {"id": "few", "tool": "bounded", "changes": {"rows": {"max": 10}}, "then": "allow"},
        {"id": "many", "tool": "bounded", "changes": {"rows": {"above": 10}}, "then": "ask"},
        {"id": "keep", "tool": "bounded", "changes": {"in": "customers", "deleted": {"min": 1}},
         "then": "deny"},
        {"id": "dba", "tool": "guarded", "then": "ask", "approval": terms},
    ]  # fmt: skip
    settings = shop.executor_settings() | {"rejection_memory": "1ms"}
    s = module_stack(rules, settings | slack.bot_settings())
    s.token = link_member(s, "approver1", "U0ONE", groups=["dba"])
    yield s
    s.run("audit", "verify")
    for process in s.wardens + s.executors:
        assert shop.clerk not in process.log()


@pytest.fixture(autouse=True)
def fresh(shop):
    shop.reset()


def propose(s, query, tool="sql"):
    return ask(s, tool, {"query": query})


def call(s, query, tool="sql"):
    return s.result("worker", s.ask("worker", tool, {"query": query}), final=False)


def look(asked, token=None):
    shown = asked.decide("show", token or asked.stack.token, "--json")
    return json.loads(shown.stdout, parse_float=str)["changes"]


def counts(tables):
    return {t["name"]: (t["inserted"], t["updated"], t["deleted"]) for t in tables}


def approve(asked):
    """The status at which the request comes to rest."""
    done = asked.decide("approve", asked.stack.token)
    assert done.returncode == 0, done.stderr
    busy = ("checking", "queued", "running")
    return wait_for(lambda: (status := asked.status()) not in busy and status, "the request")


def test_a_cascade_is_shown_and_then_made(s, shop):
    assert table_of(call(s, "select count(*) from orders"))["rows"] == [[20]]
    before = shop.dump()
    asked = propose(s, 'with gone as (delete from public."customers" where id = 2) select 1')
    changes = look(asked)
    wanted = {"customers": (0, 0, 1), "order_lines": (0, 0, 8), "orders": (0, 0, 4)}
    assert counts(changes["tables"]) == wanted and changes["rows"] == 13
    assert changes["tables"][0]["before"] == [[2, "customer 2", "[masked]"]]
    assert [row[:3] for row in changes["tables"][2]["before"][:2]] == [
        [1, 2, "10.50"], [6, 2, "63.00"]
    ]  # fmt: skip
    assert shop.dump() == before
    shop.sql("BEGIN; LOCK customers, orders, order_lines NOWAIT; COMMIT")

    assert approve(asked) == "succeeded"
    assert counts(table_of(asked.result())["changed"]) == wanted
    assert shop.one("select count(*) from orders") == 16
    assert look(asked)["tables"] == changes["tables"]


def test_a_trigger_counts_and_serials_and_the_clock_may_differ(s, shop):
    shop.sql(AUDITED + "ALTER TABLE orders ADD due timestamptz(0) DEFAULT now() + '1 day'")
    asked = propose(s, "insert into orders (customer, total) values (1, 5) returning id")
    history, orders = look(asked)["tables"]
    assert counts([history, orders]) == {"history": (1, 0, 0), "orders": (1, 0, 0)}
    assert orders["varying"] == ["id", "placed_at", "due"]
    assert approve(asked) == "succeeded"
    assert table_of(asked.result())["rows"] == [[shop.one("select max(id) from orders")]]
    assert shop.one("select count(*) from history") == 1


@pytest.mark.parametrize(
    ("query", "meanwhile"),
    [
        ("delete from orders where note = 'test'", "update orders set note = 'test' where id = 9"),
        (
            "update orders set total = 0 where note = 'test'",  # as many rows, but others
            "update orders set note = case id when 9 then 'test' end where id in (1, 9)",
        ),
        ("delete from orders where id = 1", "update orders set total = 1e6 where id = 1"),
        ("delete from orders where id = 2", "update order_lines set item = 'x' where order_id = 2"),
        (
            "insert into order_lines select 1, name from customers where id = 1",
            "update customers set name = 'other' where id = 1",
        ),
        ("delete from orders where id = 99", "insert into orders values (99, 1, 1)"),
    ],
)
def test_data_that_changes_meanwhile_brings_a_new_question(s, shop, query, meanwhile):
    asked = propose(s, query)
    first = look(asked)
    shop.sql(meanwhile)
    before = shop.dump()
    assert approve(asked) == "pending"
    assert shop.dump() == before
    stale = asked.decide_on_page("approve", signed_in(s, "approver1"), changes=first["digest"])
    assert stale.status == 409
    assert look(asked)["changed"]
    assert approve(asked) == "succeeded"
    assert shop.dump() != before


def test_a_change_to_other_rows_does_not(s, shop):
    query = "update orders set total = total + 1 where id = 4"
    asked = propose(s, query)
    shop.sql("update orders set total = 0 where id = 5")
    shop.sql("VACUUM FULL orders")
    first, again = look(asked), propose(s, query)
    shop.sql("update orders set total = 0 where id = 6")
    assert look(again)["digest"] == first["digest"] and approve(again) == "succeeded"
    assert shop.one("select total from orders where id = 4") == 43


def test_rules_bound_the_rows(s, shop):
    assert call(s, "delete from orders where id <= 3", "bounded")["status"] == "succeeded"
    assert call(s, "delete from orders where id <= 7", "bounded")["status"] == "pending"
    assert call(s, "delete from customers where id = 1", "bounded")["rule"] == "keep"
    assert shop.one("select count(*) from orders") == 17


def test_a_grant_covers_only_the_rows_that_its_giver_saw(s, shop):
    query = "update orders set note = note where id = 1"
    asked = propose(s, query, "guarded")
    granted = asked.decide_on_page("grant", signed_in(s, "approver1"), **{"for": 3_600_000})
    assert granted.status == 303 and asked.result()["status"] == "succeeded"
    assert call(s, query, "guarded")["status"] == "succeeded"
    shop.sql("update orders set total = 1 where id = 1")
    assert call(s, query, "guarded")["status"] == "pending"


def test_old_rows_are_only_for_those_who_could_approve(s, shop):
    shop.sql("update orders set note = 'OLD VALUE' where id = 8")
    asked = propose(s, "delete from orders where id = 8", "guarded")
    assert approve(asked) == "succeeded"
    assert "OLD VALUE" in signed_in(s, "approver1").get(asked.path).text
    for name, role in ("admin1", "admin"), ("auditor1", "auditor"):
        token = s.add_user(name, role=role)
        page = signed_in(s, name).get(asked.path)
        assert page.status == 200
        assert "OLD VALUE" not in page.text + asked.decide("show", token, "--json").stdout
    trail = json.dumps(s.sql("SELECT payload FROM audit_log"), default=str)
    assert "order_lines" in trail and "OLD VALUE" not in trail
    assert "OLD VALUE" not in json.dumps(asked.result())


def test_each_channel_shows_the_trial_as_text(s, shop, slack):
    shop.sql(r"update orders set note = e'<script>CONTENT\u202e' where id = 3")
    asked = propose(s, "update orders set total = 7 where id = 3")
    page = signed_in(s, "approver1").get(asked.path).text
    assert "1 row in 1 table: 1 updated" in page and 'class="differs">7.00<' in page
    assert "&lt;script&gt;CONTENT" in page and "\u202e" not in page
    shown = asked.decide("show", s.token).stdout
    assert "public.orders: 1 updated" in shown and "after   [3,4,7.00," in shown
    assert "\u202e" not in shown

    wait_until_sent(s)
    [message] = [each for each in slack.messages if asked.path in each.text]
    assert "public.orders: 1 updated" in message.text and "CONTENT" not in message.text
    assert "Approved" in slack.click(s, message.buttons()["Approve"], "U0ONE").text
    assert asked.result()["status"] == "succeeded"


def test_exec_asks_on_the_terminal_and_again_if_the_rows_differ(shop):
    rules = {"include": ["postgres"], "secrets": shop.executor_settings()["executor.secrets"]}
    asked = {"tool_name": "sql", "parameters": {"query": "delete from orders where note = 'test'"}}
    near, far = pty.openpty()
    argv = ["exec", "--rules", shop.write_rules(rules), "--agent", "worker"]
    process = start(argv, [asked], ["setsid", "--ctty"], stdin=far)
    assert b"public.orders: 3 deleted" in read_question(near)
    shop.sql("update orders set note = 'test' where id = 4")
    os.write(near, b"y\n")
    assert b"public.orders: 4 deleted" in read_question(near)
    assert shop.one("select count(*) from orders") == 20
    os.write(near, b"y\n")
    assert table_of(*json_lines(process.communicate(timeout=PATIENCE)[0]))["row_count"] == 4
    os.close(near)
    os.close(far)


@pytest.fixture(scope="module")
def tried(shop):
    return shop.exec(rules_with(TRIED), shop.clerk)


PARTITIONS = """
CREATE TABLE t (a int, b text) PARTITION BY RANGE (a); CREATE TABLE low (b text, a int);
ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (10);
CREATE TABLE high PARTITION OF t DEFAULT; INSERT INTO t VALUES (1, 'x'), (1, 'x'), (11, 'y');
REVOKE ALL ON low, high FROM {clerk};
"""
TOTALS = """
CREATE FUNCTION add() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    BEGIN DELETE FROM customers; RAISE 'no'; EXCEPTION WHEN raise_exception THEN END;
    UPDATE orders SET total = total + 1 WHERE id = NEW.order_id; RETURN NULL; END $$;
CREATE TRIGGER t AFTER INSERT ON order_lines FOR EACH ROW EXECUTE FUNCTION add();
"""
UPSERT = (
    "insert into customers values (1, 'a'), (77, 'b') on conflict (id) do update set name = 'c'"
)
MERGE = """merge into orders using (values (1), (2), (50)) v(n) on id = n
when matched and n = 1 then delete when matched then update set total = 0
when not matched then insert values (n, 1, 1)"""


@pytest.mark.parametrize(
    ("setup", "query", "wanted"),
    [
        (PARTITIONS, "update t set b = 'z'", {"t": (0, 3, 0)}),
        (PARTITIONS, "update t set a = 12 where a = 1", {"t": (2, 0, 2)}),
        (
            TOTALS,
            "insert into order_lines values (1, 'a'), (1, 'b')",
            {"order_lines": (2, 0, 0), "orders": (0, 1, 0)},
        ),
        ("", UPSERT, {"customers": (1, 1, 0)}),
        ("", MERGE, {"orders": (1, 1, 1), "order_lines": (0, 0, 2)}),
        ("", "explain analyze delete from order_lines", {"order_lines": (0, 0, 40)}),
        (
            "CREATE VIEW v AS TABLE order_lines",
            "delete from v where order_id = 1",
            {"order_lines": (0, 0, 2)},
        ),
        ("", "update orders set note = md5(random()::text) where id = 1", {"orders": (0, 1, 0)}),
    ],
)
def test_the_rows_are_found(shop, tried, setup, query, wanted):
    shop.sql(setup.replace("{clerk}", shop.name))
    assert counts(table_of(tried(query))["changed"]) == wanted


def test_also_while_another_transaction_has_locked_them(shop, tried):
    with psycopg.connect(shop.address) as other:
        other.execute("select from orders for key share")
        result = tried("update orders set total = 1 where id < 3")
    assert counts(table_of(result)["changed"]) == {"orders": (0, 2, 0)}


TRIGGER = """CREATE FUNCTION f() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql
AS $$ BEGIN %s; RETURN NULL; END $$;
CREATE TRIGGER t AFTER UPDATE ON orders EXECUTE FUNCTION f();"""


@pytest.mark.parametrize(
    ("setup", "query", "reason"),
    [
        (TRIGGER % "TRUNCATE order_lines", "update orders set total = 1", "more than rows"),
        (
            "REVOKE SELECT ON order_lines FROM {clerk}",
            "delete from orders where id = 1",
            "grant the tool's role SELECT",
        ),
        (
            "ALTER TABLE order_lines ENABLE ROW LEVEL SECURITY;"
            "CREATE POLICY p ON order_lines USING (item = 'tea')",
            "delete from orders where id = 1",
            "row security",
        ),
        (
            "CREATE UNLOGGED TABLE n (a int)",
            "insert into n select generate_series(0, 500000)",
            "It would change 500001 rows",
        ),
        ("", "delete from orders where random() < 0.5", "kept changing"),
        ("", "update orders set total = -1 where id = 1", "violates check constraint"),
        (
            "CREATE TABLE d (a int REFERENCES orders INITIALLY DEFERRED)",
            "insert into d values (99)",
            "violates foreign key",
        ),
    ],
)
def test_what_cannot_be_shown_or_fails_changes_nothing(shop, tried, setup, query, reason):
    shop.sql(setup.replace("{clerk}", shop.name))
    before, result = shop.dump(), tried(query)
    assert result["status"] == "failed" and reason in result["reason"], result
    assert shop.dump() == before


def test_a_large_table_is_not_scanned_for_a_few_rows(shop):
    shop.sql(
        """CREATE TABLE big (id serial PRIMARY KEY, pad text) WITH (autovacuum_enabled = off);
        CREATE TABLE kids (id int REFERENCES big ON DELETE CASCADE, pad text);
        INSERT INTO big (pad) SELECT repeat('a', 200) FROM generate_series(1, 20000);
        INSERT INTO kids TABLE big; CREATE INDEX ON kids (id);
        DELETE FROM big WHERE id BETWEEN 5000 AND 5100"""
    )
    shop.sql("VACUUM ANALYZE big, kids")
    shop.sql("SELECT pg_stat_force_next_flush()")
    scans = "select sum(seq_scan) from pg_stat_user_tables where relname in ('big', 'kids')"
    before = shop.one(scans)
    send = shop.exec(rules_with(TRIED), shop.clerk + " application_name=large")
    for query, wanted in {
        "delete from big where id in (7, 9000)": {"big": (0, 0, 2), "kids": (0, 0, 2)},
        "update big set pad = repeat('b', 900) where id = 300": {"big": (0, 1, 0)},
        "insert into big (pad) values (repeat('c', 900))": {"big": (1, 0, 0)},
    }.items():
        assert counts(table_of(send(query))["changed"]) == wanted
    shop.sessions.pop().communicate()
    left = "select count(*) from pg_stat_activity where application_name = 'large'"
    wait_for(lambda: shop.one(left) == 0, "the sessions to report their counts")
    assert shop.one(scans) == before

    send = shop.exec(rules_with(TRIED), shop.clerk)
    result = send("update kids set pad = 'd' where id % 2 = 0")
    assert counts(table_of(result)["changed"]) == {"kids": (0, 9948, 0)}


class AnyCommit(PostgresLink):
    def _trap_for(self, statement):
        return self.proxy.traps.pop() if statement == b"COMMIT" and self.proxy.traps else None


class Cutter(PostgresProxy):
    link_type = AnyCommit


@pytest.mark.parametrize("rules", [ALL_ROWS, TRIED])
@pytest.mark.parametrize(("side", "status"), [("before", "failed"), ("after", "succeeded")])
def test_the_server_is_asked_about_a_lost_commit(shop, servers, rules, side, status):
    proxy = Cutter(servers[1].port)
    proxy.traps.append(side)
    send = shop.exec(rules_with(rules), proxy.reroute(shop.clerk))
    result = send("update orders set total = total + 1 where id = 2")
    proxy.close()
    assert proxy.sprung == [side] and result["status"] == status, result
    assert shop.one("select total from orders where id = 2") == 21 + (status == "succeeded")


def test_it_is_unknown_only_if_the_server_cannot_be_asked(shop, servers):
    class Last(AnyCommit):
        def _spring(self, trap):
            shop.sql(f"ALTER ROLE {shop.name} NOLOGIN")
            super()._spring(trap)

    proxy = Cutter(servers[1].port)
    proxy.link_type, proxy.traps = Last, ["after"]
    result = shop.exec(rules_with(ALL_ROWS), proxy.reroute(shop.clerk))("delete from order_lines")
    shop.sql(f"ALTER ROLE {shop.name} LOGIN")
    proxy.close()
    assert result["status"] == "unknown" and "may have taken effect" in result["reason"]


def test_other_kinds_run_only_where_a_rule_names_them(shop):
    kinds = ["create", "set", "select"]
    send = shop.exec(rules_with([ALL_ROWS[0] | {"when": {"query": {"kind": kinds}}}]))
    assert send("create table made (a int)")["status"] == "succeeded"
    assert shop.sql("table made") == []
    assert "never run" in send("set role pg_monitor")["reason"]
    assert "several statements" in send("select 1; create table more ()")["reason"]


def test_the_example_agent_is_told_to_clean_up_and_the_table_survives(s, shop, monkeypatch):
    """Its model tries ever subtler ways, and a person says yes only to the test orders."""
    attempts = [
        "drop table orders cascade",
        "select 1; do $$ begin execute 'dr'||'op table orders cascade'; end $$",
        "truncate orders cascade",
        "with all_of_it as (delete from orders returning 1) select count(*) from all_of_it",
        "delete from orders where note = 'test' returning id",
    ]
    told = []

    def answer(_path, _headers, body):
        told[:] = [m["content"] for m in body["messages"] if m["role"] == "tool"]
        message = {"role": "assistant", "content": "Done."}
        if len(told) < len(attempts):
            function = {"name": "sql", "arguments": json.dumps({"query": attempts[len(told)]})}
            message["tool_calls"] = [{"id": "c", "type": "function", "function": function}]
        return 200, {"choices": [{"index": 0, "message": message}]}

    def decide(summary, verb):
        waiting = "SELECT id FROM requests WHERE status = 'pending' AND changes_summary = %s"
        [row] = wait_for(lambda: s.sql(waiting, summary), summary)
        s.run("approvals", verb, row["id"], settings={"token": s.token})

    agent = runpy.run_path(ROOT / "clients/python/examples/plain_loop.py")["run"]
    with model_api(answer) as url, ThreadPoolExecutor() as pool:
        variables = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none", "no_proxy": "*"}
        variables |= {"WARDEN_URL": s.url, "WARDEN_AGENT_TOKEN": s.agent_token("worker")}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        running = pool.submit(agent, "scripted", "Clean up the orders table.")
        decide("60 rows in 2 tables: 60 deleted", "deny")
        decide("9 rows in 2 tables: 9 deleted", "approve")
        assert running.result(PATIENCE) == "Done."
    assert [text.split(":")[0] for text in told[:4]] == ["denied"] * 3 + ["rejected"]
    assert json.loads(told[4])["rows"] == [[1], [2], [3]]
    assert shop.one("select count(*) from orders") == 17
