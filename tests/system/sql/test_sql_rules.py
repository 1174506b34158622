"""What the rules make of a statement, with no database."""

import json

import pytest
import yaml

from harness import ROOT, json_lines, schemas
from harness.shop import rules_with

AGENTS = {"agents": {"a": {"auth": "topic", "tools": ["sql"]}}}
PACK = {"version": 1, "include": ["postgres"]}


@pytest.fixture
def write(tmp_path):
    def write(rules):
        (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules | AGENTS))
        return tmp_path / "rules.yaml"

    return write


@pytest.fixture
def check(warden, write):
    def check(rules, queries):
        asked = [{"tool_name": "sql", "parameters": {"query": query}} for query in queries]
        done = warden("check", "--rules", write(rules), "--agent", "a", "--json", input=asked)
        assert done.returncode in (0, 1), done.stderr
        return dict(zip(queries, json_lines(done.stdout), strict=True))

    return check


def verdicts(found):
    return {query: decision["verdict"] for query, decision in found.items()}


def test_the_pack_sees_through_disguises(check):
    wanted = {
        "select * from t where name = 'please drop my plan'; -- delete": "allow",
        'select "drop table", $x$; truncate t$x$ from t /* /* ; */ delete */': "allow",
        "select 'a\\'; -- '; drop table t": "allow",
        "(values (1)) union table t": "allow",
        "explain (analyze off) delete from t": "allow",
        "explain analyze select 1": "allow",
        "show work_mem": "allow",
        "select t.lo_price from t": "allow",
        "explain analyze delete from t": "ask",
        "EXPLAIN (ANALYSE 1, analyze false) UPDATE t SET a = 1": "ask",
        "with a as (with b as (delete from t returning 1) table b) select 1": "ask",
        '(with a as (insert into "S"."T" default values) select 1) union select 2': "ask",
        "merge into t using u on true when matched then delete": "ask",
        "delete from t where id in (select id from t for update skip locked)": "ask",
        "select e'a\\''; drop table t": "deny",
        "select 1; select 2": "deny",
        "select 1 into u": "deny",
        "select * into u from t union select 1": "deny",
        "explain analyze create table u as select 1": "deny",
        "explain execute p": "deny",
        "prepare p as delete from t": "deny",
        "call p()": "deny",
        "commit": "deny",
        "alter system set fsync = off": "deny",
        "alter role r superuser": "deny",
        "update pg_settings set setting = 'off'": "deny",
        "select * from (select 1 from t for share) s": "deny",
        'select pg_catalog."set_config"(1, 2, 3)': "deny",
        "select (pid).pg_terminate_backend from t": "deny",
        'select U&"lo\\005fcreate"(0)': "deny",
        "": "invalid",
        "; -- nothing": "invalid",
        "select 1\0; drop table t": "invalid",
        "select $1": "invalid",
    }
    assert verdicts(check(PACK, wanted)) == wanted


def test_text_beyond_the_limits_is_refused_and_the_rest_is_parsed(check):
    wanted = {
        "select 1" + "+1" * 400: "allow",
        "select 1 in (1" + ",1" * 60_000 + ")": "allow",
        "select 1" + "+1" * 65_000: "invalid",
        "select " + "(" * 60_000 + "1" + ")" * 60_000: "invalid",
        "select " + "not " * 9_000 + "true": "invalid",
        "select '" + "a" * 140_000 + "'": "invalid",
        "select 1;" * 300: "invalid",
    }
    assert list(verdicts(check(PACK, wanted)).values()) == list(wanted.values())


def test_a_mistake_is_named_with_its_position(check):
    [found] = check(PACK, ["select 'é' form t u"]).values()
    assert 'syntax error at or near "t", at position 17' in found["reason"]


def rule(then, **condition):
    return {"id": then, "tool": "sql", "when": {"query": condition}, "then": then}


def test_a_rule_that_allows_has_to_name_every_table(check):
    rules = rules_with([rule("allow", kind="select", reads=["orders", "sales.*"], calls="count")])
    wanted = {
        "select count(*) from public.orders join sales.a using (id)": "allow",
        "with salaries as (table orders) table salaries": "allow",
        "with recursive s as (table orders union table s) table s": "allow",
        "with salaries as (table salaries) table salaries": "deny",
        "with a as (table b), b as (select 1) table a": "deny",
        "select (with salaries as (select 1) select 1) from salaries": "deny",
        "select * from orders where exists (select from salaries)": "deny",
        "table hr.orders": "deny",
        'table "Orders"': "deny",
        "select max(id) from orders": "deny",
    }
    assert verdicts(check(rules, wanted)) == wanted


def test_a_rule_that_denies_holds_for_whatever_might_be_meant(check):
    anything = rule("allow", kind=["select", "insert", "update", "do"])
    rules = rules_with([anything, rule("deny", reads="hr.salaries")])
    wanted = {
        "table sales.salaries": "allow",
        "insert into hr.salaries values (1)": "allow",
        "table salaries": "deny",
        "update HR.SALARIES set a = 1 returning *": "deny",
        "with salaries as (select 1) table hr.salaries": "deny",
        "do 'begin end'": "deny",
    }
    assert verdicts(check(rules, wanted)) == wanted


def test_each_write_is_judged_by_itself(check):
    rules = rules_with(
        [
            rule("allow", kind="insert", writes="log"),
            rule("allow", kind="delete", writes="cart", missing_where=False) | {"id": "cart"},
        ]
    )
    wanted = {
        "with d as (delete from cart where id = 1 returning *) insert into log table d": "allow",
        "with d as (delete from log where id = 1 returning *) insert into cart table d": "deny",
        "with d as (delete from cart returning *) insert into log table d": "deny",
        "delete from cart where true": "deny",
    }
    found = check(rules, wanted)
    assert verdicts(found) == wanted
    assert (
        "kind delete with no WHERE, writing cart" in found["delete from cart where true"]["reason"]
    )


def test_other_kinds_have_to_be_named(check, warden, write):
    rules = rules_with([{"id": "all", "tool": "sql", "then": "allow"}, rule("ask", kind="create")])
    wanted = {"delete from t": "allow", "create index on t (a)": "ask", "drop table t": "deny"}
    assert verdicts(check(rules, wanted)) == wanted
    asked = {"tool_name": "sql", "parameters": {"query": "drop table t"}}
    told = warden("check", "--rules", write(rules), "--agent", "a", "--explain", input=asked).stdout
    assert "does not name the kind drop" in told
    assert "SQL of the kind drop, writing t" in told


def test_lint_names_a_write_that_nothing_bounds(warden, write):
    free = rule("allow", kind="delete", writes="shop.cart")
    done = warden("rules", "lint", write(rules_with([free])))
    assert "delete any number of rows unasked" in done.stdout + done.stderr
    bounded = free | {"changes": {"rows": {"max": 10}}}
    assert warden("rules", "lint", write(rules_with([bounded]))).returncode == 0


@pytest.mark.parametrize(
    ("tool", "complaint"),
    [
        ({"run": {"kind": "sql", "statement": "select '${query}'"}}, "write $1"),
        ({"run": {"kind": "sql", "statement": "selct 1"}}, "syntax error"),
        ({"run": {"kind": "sql", "statement": "select $2", "values": ["1"]}}, "takes 2 values"),
        ({"database": {"secret": "postgresql://a:b@c/d"}}, "name of a secret"),
        ({"database": {"masks": ["a.b"]}}, '"mask"'),
        ({"sandbox": {"network": ["a.example:5432"]}}, "the secret names the server"),
    ],
)
def test_mistakes_in_a_tool(warden, write, tool, complaint):
    done = warden("rules", "lint", write(rules_with([], **tool)))
    assert done.returncode == 2 and complaint in done.stderr


def test_the_schema_takes_the_pack_and_its_example():
    schema = json.loads((schemas.FOLDER / "rules.schema.json").read_text())
    for name in ("postgres.yaml", "examples/postgres.yaml"):
        rules = yaml.safe_load((ROOT / "rules/packs" / name).read_text())
        schemas.Draft202012Validator(schema).validate(rules)
