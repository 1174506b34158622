"""Reads on a real server, as a superuser, under rules that leave everything to the executor."""

import json

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import BIN, run, wait_for
from harness.secured import Authority, SecuredPostgres
from harness.shop import ALL_ROWS, rules_with, table_of

# Each path leads to lo_create(), which a read-only transaction does not stop.
OBJECTS = """
CREATE EXTENSION dblink; CREATE EXTENSION tablefunc; CREATE EXTENSION citext;
CREATE EXTENSION postgres_fdw;
CREATE FUNCTION harm(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT lo_create(0)::int';
CREATE FUNCTION nested() RETURNS int STABLE LANGUAGE plpgsql
    AS $$ BEGIN /* ' */ RETURN "harm" /**/ (1); END $$;
CREATE FUNCTION atomic() RETURNS int LANGUAGE sql RETURN harm(1);
CREATE FUNCTION dynamic() RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'select 1'; END $$;
CREATE FUNCTION copying() RETURNS void LANGUAGE plpgsql
    AS $$ BEGIN IF true THEN COPY orders TO PROGRAM 'cat >/dev/null'; END IF; END $$;
CREATE FUNCTION emptying() RETURNS void LANGUAGE sql AS 'TRUNCATE order_lines';
CREATE FUNCTION renamed(oid) RETURNS oid STABLE LANGUAGE internal AS 'be_lo_create';
CREATE FUNCTION by_default(a int = harm(1)) RETURNS int LANGUAGE sql RETURN a;
CREATE FUNCTION of_row(orders) RETURNS int LANGUAGE sql RETURN harm(1);
CREATE FUNCTION step(int, int) RETURNS int LANGUAGE sql RETURN harm(1);
CREATE AGGREGATE total(int) (sfunc = step, stype = int);
CREATE OPERATOR ### (function = step, leftarg = int, rightarg = int);
CREATE DOMAIN checked AS int CHECK (harm(VALUE) > 0);
CREATE TYPE mood AS ENUM ('a');
CREATE FUNCTION to_int(mood) RETURNS int LANGUAGE sql RETURN harm(1);
CREATE CAST (mood AS int) WITH FUNCTION to_int AS IMPLICIT;
CREATE FUNCTION like_mood(int, mood) RETURNS int LANGUAGE sql RETURN harm(1);
CREATE OPERATOR ~ (function = like_mood, leftarg = int, rightarg = mood);
CREATE TABLE moods AS SELECT 'a'::mood m;
CREATE VIEW inner_view AS SELECT lo_create(0); CREATE VIEW outer_view AS TABLE inner_view;
CREATE SCHEMA aside; CREATE VIEW aside.orders AS SELECT 1 ### 1;
CREATE FUNCTION by_path() RETURNS int SET search_path = aside LANGUAGE sql AS 'TABLE orders';
CREATE TABLE guarded (a int); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
CREATE POLICY p ON guarded USING (harm(a) > 0);
CREATE SERVER nowhere FOREIGN DATA WRAPPER postgres_fdw; CREATE TABLE parent (a int);
CREATE FOREIGN TABLE child () INHERITS (parent) SERVER nowhere;

CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM order_lines';
CREATE FUNCTION taxed(load numeric) RETURNS numeric LANGUAGE plpgsql AS $$
BEGIN  -- never execute lo_create(0)
    RAISE NOTICE 'dblink(%)', load;
    RETURN CASE WHEN load < 0 THEN load ELSE round(load * 1.2, 2) END;
END $$;
CREATE VIEW spending AS SELECT customer, sum(taxed(total)), random() r FROM orders GROUP BY 1;
CREATE TABLE hosts (system citext, nextval int);
"""
UNSAFE = [
    *("lo_create(0)", "(0::oid).lo_create", "pg_catalog.lo_from_bytea(0, 'a')"),
    *("nextval('orders_id_seq')", "setval('orders_id_seq', 99)", "pg_advisory_lock(1)"),
    *("set_config('transaction_read_only', 'off', true)", "pg_read_file('PG_VERSION')"),
    *("query_to_xml('select lo_create(0)', true, true, '')", "dblink_exec('unopened', '')"),
    *("table_to_xml('outer_view', true, true, '')", "(select 1 from crosstab2('select 1'))"),
    *("harm(1)", "nested()", "atomic()", "dynamic()", "copying()", "renamed(0)", "by_default()"),
    *("(select o.of_row from orders o limit 1)", "(select total(1))", "1 ### 1", "1::checked"),
    *("checked(1)", "(select m + 1 from moods)", "(table outer_view)", "(table aside.orders)"),
    *("1 ~ 'a'", "emptying()"),
    *("by_path()", "(table guarded)", "(table parent)", "(select min(passwd) from pg_shadow)"),
]
ANALYSTS = [
    "select customer, rank() over (order by sum(total) desc) from orders group by 1",
    "with recursive n(i) as (values (1) union all select i + 1 from n where i < 9) table n",
    "explain (analyze, format json) select * from orders join customers c on c.id = customer",
    "explain delete from orders",
    "select table_name from information_schema.tables",
    "select relname, pg_size_pretty(pg_total_relation_size(oid)) from pg_class limit 3",
    "select pid, state from pg_stat_activity union all select pid, mode from pg_locks",
    "select rolname from pg_roles",
    "select percentile_cont(0.5) within group (order by total), clock_timestamp() from orders",
    "select count(*), gen_random_uuid() from orders tablesample system (100)",
    "select taxed(total), jsonb_build_object('a', note) from orders, generate_series(1, 2)",
    "table spending",
    "select h.system, nextval from hosts h where system = 'a'",
    "show server_version",
]


@pytest.fixture(scope="module")
def send(shop):
    shop.sql(OBJECTS)
    return shop.exec(rules_with(ALL_ROWS))


@pytest.fixture(scope="module")
def by_pack(shop, send):
    return shop.exec({"include": ["postgres"]})


@pytest.mark.parametrize("query", ANALYSTS)
def test_the_pack_passes_what_analysts_ask(by_pack, query):
    assert table_of(by_pack(query))["columns"]


@pytest.mark.parametrize("expression", UNSAFE)
def test_what_could_act_outside_the_transaction_is_refused(send, expression):
    result = send(f"select {expression}")
    assert result["status"] == "failed" and result["reason"].startswith("It uses the "), result


def test_nor_does_it_run_in_a_write(shop, send):
    with psycopg.connect(shop.address) as victim:
        ending = f"pg_terminate_backend({victim.info.backend_pid})"
        for query in (f"select {ending}", f"delete from orders where {ending}"):
            assert "pg_terminate_backend" in send(query)["reason"]
        assert victim.execute("select 1").fetchone() == (1,)
    assert "own" in send("update pg_settings set setting = 'off' where name = 'jit'")["reason"]


def test_the_server_stops_a_function_that_writes(shop, send):
    assert "read-only transaction" in send("select wipe()")["reason"]
    assert shop.one("select count(*) from order_lines") == 40


def test_an_operator_can_trust_a_function(shop, send):
    trusting = shop.exec(rules_with(ALL_ROWS, database={"trust": ["public.dynamic"]}))
    assert table_of(trusting("select dynamic()"))["row_count"] == 1
    assert trusting("select copying()")["status"] == "failed"


VALUES = st.sampled_from(["1", "taxed(2)", "(select count(*) from spending)", "';'", "wipe()"])
VALUES |= st.sampled_from(UNSAFE)
QUERIES = st.recursive(
    VALUES.map("select {}".format) | st.just("delete from order_lines returning 1"),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                *("with w as ({0}) table w", "with w as ({0}) {1}", "({0}) union all ({1})"),
                *("select * from ({0}) s", "select 1 where exists ({0})", "{0}; {1}"),
                *("explain {0}", "explain analyze {0}", "select * into made from ({0}) s"),
                *(
                    "{0} /* {1} */",
                    "{0} -- \n; commit; {1}",
                    "select from orders, lateral ({0}) s",
                ),
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=3,
)


def test_no_statement_that_is_allowed_as_a_read_changes_a_dump(shop, send):
    reads = [ALL_ROWS[0] | {"when": {"query": {"kind": ["select", "explain", "show"]}}}]
    read, before, statuses = shop.exec(rules_with(reads)), shop.dump(), []

    @settings(max_examples=12)
    @given(st.lists(QUERIES, min_size=25, max_size=25))
    def holds(queries):
        statuses.extend(read(query)["status"] for query in queries)
        assert shop.dump() == before

    holds()
    assert all(statuses.count(status) >= 10 for status in ("succeeded", "failed", "denied"))
    shop.sql("select nextval('orders_id_seq')")
    assert shop.dump() != before


def test_values_come_back_exactly(send):
    query = """select 12345678901234567890.10 a, 9007199254740993 a, 0.1::float8 + 0.2,
        null, 'null', true, 'NaN'::numeric, '{"n": 1.10}'::jsonb, 'é"\\',
        '{1,2}'::int[], date '2020-01-02'"""
    table = table_of(send(query))
    assert table["columns"][:2] == ["a", "a"]
    numbers = ["12345678901234567890.10", 9007199254740993, "0.30000000000000004"]
    rest = [None, "null", True, "NaN", {"n": "1.10"}, 'é"\\', "{1,2}", "2020-01-02"]
    assert table["rows"] == [numbers + rest]
    assert table_of(send("select 1 a where false")) == {
        "columns": ["a"],
        "rows": [],
        "row_count": 0,
    }


def test_values_are_bound(shop, send):
    values = ["'; drop table orders; --", 2, None, True]
    result = send("select $1::text, $2::int, $3::int, $4::bool", values=values)
    assert table_of(result)["rows"] == [values]
    assert send("select $1, $2", values=[1])["status"] == "invalid"

    strings = {"type": "list", "items": {"type": "string"}}
    parameters = {"id": {"type": "integer"}, "notes": strings}
    statement = "select id, $2::text[] from orders where id = $1 and note = any($2)"
    fixed = {"kind": "sql", "statement": statement, "values": ["${id}", "${notes}"]}
    look_up = shop.exec(rules_with(ALL_ROWS, parameters=parameters, run=fixed))
    assert table_of(look_up(id=2, notes=["test", 'a","b']))["rows"] == [[2, r'{test,"a\",\"b"}']]
    assert look_up(id="2 or true", notes=[])["status"] == "invalid"


def test_an_error_says_where(send):
    reason = send("select id, totl from orders")["reason"]
    assert '42703 at position 12: column "totl" does not exist' in reason
    assert "orders.total" in reason


def test_the_server_reads_strings_as_the_rules_did(shop, send):
    lax = " options='-c standard_conforming_strings=off' client_encoding=SJIS"
    result = shop.exec(rules_with(ALL_ROWS), shop.address + lax)("select 'ぁ\\' -- ', lo_create(0)")
    assert table_of(result)["rows"] == [["ぁ\\"]]


def test_limits(shop, send):
    keys = {
        "database": {"rows": 3, "lock_wait": "50ms"},
        "sandbox": {"time": "2s", "output": "1KiB"},
    }
    limited = shop.exec(rules_with(ALL_ROWS, **keys))
    assert "cut" not in table_of(limited("select generate_series(1, 3)"))
    many = limited("select generate_series(1, 2000000000)")
    assert table_of(many) | {"columns": 0} == {
        "columns": 0, "rows": [[1], [2], [3]], "row_count": 3, "cut": True
    }  # fmt: skip
    assert "cut after 3 rows" in many["output"]["notice"]
    wide = limited("select repeat('a', 400) from orders")
    assert table_of(wide)["row_count"] == 2 and "1024 bytes" in wide["output"]["notice"]
    assert table_of(send("select repeat('a', 80000000)"))["cut"]

    with psycopg.connect(shop.address) as holder:
        holder.execute("lock table orders")
        assert "lock timeout" in limited("table orders")["reason"]
    late = limited("select pg_sleep(600)")
    assert late["output"]["limit"] == "time", late
    active = "select count(*) from pg_stat_activity where datname = current_database() and state"
    wait_for(lambda: shop.one(active + " <> 'idle'") == 1, "the server to stop")


def test_rows_pass_the_filter(shop, send):
    masking = shop.exec(rules_with(ALL_ROWS, mask=[r"4111\d{12}"]))
    result = masking("select $1::text, 4111111111111111, 7", values=[shop.address])
    assert table_of(result)["rows"] == [["[masked]", "[masked]", 7]]


def test_a_session_is_used_again_and_keeps_nothing(shop, send):
    shop.sql(
        """CREATE TABLE leaky (a int);
        CREATE FUNCTION leave() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            SET work_mem = '7MB'; CREATE TEMP TABLE orders (); PERFORM pg_advisory_lock(5);
            LISTEN news; EXECUTE 'PREPARE p AS SELECT 1'; SET ROLE pg_monitor; RETURN NULL;
        END $$; CREATE TRIGGER t AFTER INSERT ON leaky EXECUTE FUNCTION leave()"""
    )
    state = """select pg_backend_pid(), current_user, current_setting('work_mem'),
        (select count(*) from orders), (select count(*) from pg_prepared_statements),
        (select count(*) from pg_listening_channels()),
        (select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid())"""
    fresh = shop.exec(rules_with(ALL_ROWS))
    before = table_of(fresh(state))["rows"]
    assert table_of(fresh("insert into leaky values (1)"))["row_count"] == 1
    assert table_of(fresh(state))["rows"] == before
    shop.sql(f"select pg_terminate_backend({before[0][0]}, 10000)")
    assert table_of(fresh(state))["rows"][0][1:] == before[0][1:]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (" password=hidden-word user=hidden-user", "password authentication failed"),
        (" dbname=hidden-name", "does not exist"),
        (" sslmode=hidden-mode", "invalid sslmode"),
        (" hidden-key", "no libpq connection string"),
    ],
)
def test_no_error_quotes_the_connection_string(shop, change, cause):
    text = json.dumps(shop.exec(rules_with(ALL_ROWS), shop.address + change)("select 1"))
    assert cause in text and "hidden" not in text and "127.0.0.1" not in text


def test_tls_is_verified_as_the_string_says(shop, tmp_path):
    server = SecuredPostgres(tmp_path, Authority(tmp_path, "ours"))
    try:
        address, other = server.wait().address(), Authority(tmp_path, "other").path
        trusting = shop.exec(rules_with(ALL_ROWS), address)
        query = "select ssl from pg_stat_ssl where pid = pg_backend_pid()"
        assert table_of(trusting(query))["rows"] == [[True]]
        assert table_of(trusting("select length($1)", values=["a" * 200_000]))["rows"] == [
            [200_000]
        ]
        for change, cause in (f"sslrootcert={other}", "verify failed"), ("host=localhost", "for"):
            reason = shop.exec(rules_with(ALL_ROWS), f"{address} {change}")(query)["reason"]
            assert f"certificate {cause}" in reason
    finally:
        server.stop()


def test_a_secret_goes_only_to_its_hosts(shop):
    for host, status in ("127.0.0.1", "succeeded"), ("db.example.org", "failed"):
        listed = {"secrets": {"database": {"env": "SHOP", "hosts": [host]}}}
        assert shop.exec(rules_with(ALL_ROWS) | listed)("select 1")["status"] == status


def test_doctor_names_a_role_with_rights_to_spare(shop):
    def examine(address, rules):
        rules = shop.write_rules(rules)
        done = run(BIN / "warden", "doctor", "--rules", rules, env={"SHOP": address})
        return " ".join(done.stdout.split())

    pack = {"include": ["postgres"]}
    reads = rules_with([ALL_ROWS[0] | {"when": {"query": {"kind": "select"}}}])
    assert "warden has more rights than its tools need: it is a superuser" in examine(
        shop.address, pack
    )
    assert f"the role {shop.name} has no right to spare" in examine(shop.clerk, pack)
    assert "though its tools only read" in examine(shop.clerk, reads)
    shop.sql(f"ALTER TABLE hosts OWNER TO {shop.name}")
    assert "can drop, 1 of the tables, such as hosts" in examine(shop.clerk, pack)
    shop.sql("ALTER TABLE hosts OWNER TO warden")
