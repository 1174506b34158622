"""A masked column stays masked, whatever a statement makes of it."""

import json

import psycopg
import pytest

from harness.shop import ALL_ROWS, TRIED, rules_with, table_of

OBJECTS = """
ALTER TABLE customers ADD shouted text GENERATED ALWAYS AS (upper(email)) STORED;
CREATE VIEW contacts (who, how) AS SELECT name, lower(email) FROM customers WHERE email <> '';
CREATE VIEW again AS SELECT how, who FROM contacts; CREATE MATERIALIZED VIEW kept AS TABLE again;
CREATE TABLE former () INHERITS (customers); INSERT INTO former VALUES (9, 'x', 'private9');
CREATE TABLE leads AS SELECT 1 id, 'open@example.org' email;
CREATE FUNCTION email_of(int) RETURNS text LANGUAGE sql AS 'SELECT email FROM customers';
CREATE FUNCTION from_kept() RETURNS text LANGUAGE sql AS 'SELECT how FROM kept';
CREATE MATERIALIZED VIEW filled AS SELECT email_of(1);
CREATE VIEW emails AS SELECT email FROM customers;
CREATE VIEW broken AS SELECT email::int FROM customers;
CREATE VIEW lead_numbers AS SELECT email::int number FROM leads;
ANALYZE customers;
"""
# "." is a value that is shown, and "#" one that is masked.
SHOWN = {
    "select * from customers": "..##",
    "table former": "..##",
    "select email as name, name as email from public.customers": "#.",
    "select substr(email, 2), length(c.email), id from customers c order by name, 3": "##.",
    "select c, to_jsonb(c), c.row_to_json, row(c.*), c.name from customers c": "####.",
    "select (c).* from customers c": "####",
    "select z, y from customers c(x, y, z)": "#.",
    "select max(email), count(*) from customers": "#.",
    "select (select email from customers limit 1), exists (table customers)": "#.",
    "with leads(a, b) as (select email, id from customers) select b, a from leads": ".#",
    "select 'a', 'b' union all select name, email from customers": ".#",
    "select s.email, s.upper, s.id"
    " from (select email::text, upper(email), id from customers) s": "##.",
    "select s.case from (select case when true then email end from customers) s": "#",
    "select * from customers c, lateral (values (c.email, 1)) v": "..###.",
    "select column1 from customers c, lateral (values (c.email)) v": "#",
    "select * from orders join customers using (id)": "......##",
    "select j.b from (leads cross join customers) j(x, y, z, a, b)": "#",
    "select * from generate_series(1, 1), customers": "...##",
    "select * from customers, unnest('{1}'::int[]) u, leads": "..##...",
    "select c.ctid, c.tableoid from customers c where c.xmin::text <> ''": "..",
    "select 'é', c . /* */ \"email\" || 'é', c.*::text, 'é' from customers c": ".##.",
    "select id from customers c where exists (select * from customers where id = c.id)": ".",
    "update leads set (id, email) = (select id, email where exists (select how from contacts))"
    " returning id": ".",
    "select l.email, l.* from leads l join customers c on c.id = l.id where l.email > ''": "...",
    "table contacts": ".#",
    "table again": "#.",
    "table kept": "#.",
    "with recursive r(a, b, n) as (select '', '', 0 union all"
    " select b, email, n + 1 from r, customers where n < 2) table r": "##.",
    "update customers set name = name where id = 1 returning *, upper(email)": "..###",
    "update leads set id = 1 from customers c where c.id = 1 returning c.email, leads.email": "#.",
    "with d as (update customers set name = name returning email e, id) table d": "#.",
}
REFUSED = [
    "select id from customers where email like 'p%'",
    "select g from customers join (values ('p')) v(g) on g = left(email, 1)",
    "select 1 from customers natural join leads",
    "select 1 from customers join leads using (email)",
    "select name from customers order by email",
    "select name, email from customers order by 2",
    "select email e from customers group by rollup (1)",
    "select distinct left(email, 1) from customers",
    "select email from customers intersect select 'a'",
    "select id, rank() over (order by email) from customers",
    "select id, generate_series(1, ascii(email)) from customers",
    "select x from customers, regexp_split_to_table(email, '') x",
    "select 1 from orders limit (select ascii(email) from customers limit 1)",
    "select who from contacts where how > 'p'",
    "select email_of(1)",
    "select from_kept()",
    "table filled",
    "select row(c.*)::customers from customers c",
    "select (s).id from (table customers) s",
    'select U&"email" from customers',
    "select 'a' in (table emails)",
    "select (select e.* from emails e limit 1)::int",
    "select histogram_bounds::text from pg_stats",
    "select table_to_xml('customers', true, true, '')",
    "update customers set name = email where id = 1",
    "insert into leads select id, email from customers",
    "merge into leads l using customers c on l.id = c.id"
    " when matched then update set email = c.email",
    "explain analyze select 1 from customers where email > 'p'",
]


@pytest.fixture(scope="module")
def send(shop):
    shop.sql(OBJECTS)
    return shop.exec(rules_with(ALL_ROWS, database={"mask": ["customers.email"]}))


@pytest.mark.parametrize("query", SHOWN)
def test_what_comes_of_it_is_masked_and_the_rest_is_shown(send, query):
    result = send(query)
    row = table_of(result)["rows"][0]
    assert "".join("#" if value == "[masked]" else "." for value in row) == SHOWN[query]
    assert "private" not in json.dumps(result).lower()


@pytest.mark.parametrize("query", REFUSED)
def test_nothing_else_may_depend_on_it(send, query):
    result = send(query)
    assert result["status"] == "failed", result
    assert "masked column" in result["reason"] or "as text" in result["reason"]
    assert "The database gave" not in result["reason"]


@pytest.mark.parametrize(
    ("query", "told"),
    [
        ("table broken", "22P02. Its message is withheld"),
        ("select * from customers where name::int = 1", "invalid input syntax for type integer"),
        ("update customers set name = null where id = 1", "violates not-null constraint"),
        ("select emial, email from customers", "at position 8"),
        ("select 1 / (id - id) from customers", "division by zero"),
    ],
)
def test_no_error_quotes_it(send, query, told):
    reason = send(query)["reason"]
    assert told in reason and "private" not in reason.lower()


def test_an_error_in_a_masked_column_of_a_view_is_withheld(shop, send):
    masked = shop.exec(rules_with(ALL_ROWS, database={"mask": ["lead_numbers.number"]}))
    assert "withheld" in masked("table lead_numbers")["reason"]
    assert "open@example.org" in send("table lead_numbers")["reason"]


def test_a_bad_bound_value_is_named(send):
    reason = send("update customers set name = name where id = $1", values=["one"])["reason"]
    assert 'invalid input syntax for type integer: "one"' in reason


@pytest.mark.parametrize(
    "query",
    [
        "select email::int from customers",
        "select 1 / (email not like 'p%')::int from customers",
        "select 1 / (c::text not like '%private%')::int from customers c",
        "select 1 / (to_jsonb(c.*)->>'email' not like 'p%')::int from customers c",
        "select 1 / (e not like 'p%')::int from (select * from customers) s(a, b, e)",
        "select 1 / (how not like 'p%')::int from contacts",
        "select 1 / (select min((email not like 'p%')::int) from customers)",
        "select sum(1 / (id - id)) filter (where email like 'p%') from customers",
        "update customers set name = name returning 1 / (email not like 'p%')::int",
    ],
)
def test_no_guess_is_confirmed_by_a_failure(shop, send, query):
    with pytest.raises(psycopg.DataError):
        shop.sql(query)
    assert {row[0] for row in table_of(send(query))["rows"]} == {"[masked]"}


def test_no_guess_is_confirmed_by_a_plan(send):
    def ran(condition):
        query = f"select case when {condition} then (select max(id) from orders) end from customers"
        plan = str(table_of(send(f"explain analyze {query}")))
        return "orders" in plan and "never executed" not in plan

    assert ran("name <> ''")
    assert not ran("email like 'p%'") and not ran("email like 'q%'")


def test_a_recursive_query_keeps_the_values_that_are_not_masked(send):
    query = (
        "with recursive a as (table b union all select id, email from customers),"
        " b as (select 0 id, '' e), c as (select id from a) select min(id) from c"
    )
    assert table_of(send(query))["rows"] == [[0]]


def test_a_mask_that_names_no_column_stops_the_tool(shop, send):
    mistyped = shop.exec(rules_with(ALL_ROWS, database={"mask": ["customer.email"]}))
    assert "which the database does not have" in mistyped("table customers")["reason"]
    anywhere = shop.exec(rules_with(ALL_ROWS, database={"mask": ["email"]}))
    assert table_of(anywhere("table leads"))["rows"] == [[1, "[masked]"]]


CONSTRAINED = """
CREATE TABLE wards (code text PRIMARY KEY, floor int); INSERT INTO wards VALUES ('a'), ('b');
CREATE TABLE staff (
    id int PRIMARY KEY, name text NOT NULL DEFAULT '', cap int, parts int, rank int, bonus int,
    login text UNIQUE, boss text REFERENCES staff (login), ward text REFERENCES wards,
    pay int CHECK (pay > 0), leave int4range, pins int[], phone text, card text,
    share int GENERATED ALWAYS AS (100 / (pay - parts)) STORED,
    card_key text GENERATED ALWAYS AS (lower(card)) STORED UNIQUE,
    CONSTRAINT capped CHECK (pay <= cap), EXCLUDE USING gist (leave WITH &&));
CREATE UNIQUE INDEX ranked ON staff (rank) WHERE pay > 50;
CREATE INDEX by_phone ON staff (phone, name);
CREATE POLICY modest ON staff USING (bonus < pay);
INSERT INTO staff (id, login, ward, pay, leave) VALUES (1, 'ann', 'a', 70, '[1,5)');
CREATE TABLE badges (login text REFERENCES staff (login), colour text);
CREATE TABLE sites (code text PRIMARY KEY);
ALTER TABLE wards ADD site text REFERENCES sites ON DELETE CASCADE;
CREATE VIEW names AS SELECT id, name FROM staff; CREATE VIEW worn AS TABLE badges;
CREATE VIEW affluent AS SELECT id, name FROM staff WHERE pay > length(name) WITH CHECK OPTION;
CREATE FUNCTION issue(text) RETURNS int LANGUAGE sql AS 'INSERT INTO badges VALUES ($1); SELECT 1';
CREATE TABLE ranks (n int PRIMARY KEY);
ALTER TABLE staff ADD FOREIGN KEY (rank) REFERENCES ranks ON DELETE SET NULL;
CREATE VIEW levels AS SELECT n level FROM ranks;
CREATE TABLE keys (id int, secret text, UNIQUE (id, secret)) PARTITION BY LIST (id);
CREATE TABLE keys_1 PARTITION OF keys DEFAULT;
CREATE TABLE notes (body text, size int, CONSTRAINT whole CHECK (notes::text <> ''));
"""
HIDDEN = ["staff.login", "ward", "pay", "leave", "pins", "phone", "card", "secret", "body", "level"]
# Each with what would answer it.
GUESSES = {
    "insert into staff (id, login) values (2, 'ann')": "staff_login_key",
    "insert into staff (id, login) values (2, 'bob')": "staff_login_key",
    "insert into keys values (1, 'a') on conflict do nothing": "keys_id_secret_key",
    "update keys_1 set id = 2": "keys_id_secret_key",
    "insert into staff (id, leave) values (2, '[2,3)')": "staff_leave_excl",
    "insert into staff (id, card) values (2, 'a')": "staff_card_key_key",
    "update staff set cap = 60": "capped",
    "insert into staff (id) values (1) on conflict (id) do update set cap = 60": "capped",
    "merge into staff using wards on true when matched then update set cap = 60": "capped",
    "with u as (update staff set (name, cap) = ('', 60)) select 1": "capped",
    "explain analyze update staff set cap = 60": "capped",
    "update notes set size = 1": "whole",
    "update staff set parts = 70": "share",
    "update staff set rank = 1": "ranked",
    "delete from ranks": "ranked",
    "insert into levels values (1)": "view levels",
    "update staff set bonus = 60": "modest",
    "update staff set phone = '1'": "by_phone",
    "update staff set pins[1] = 1": "in part",
    "insert into badges values ('ann')": "badges_login_fkey",
    "insert into staff (id, boss) values (2, 'ann')": "staff_boss_fkey",
    "delete from wards where code = 'a'": "staff_ward_fkey",
    "update wards set code = 'c' where code = 'b'": "staff_ward_fkey",
    "delete from sites": "staff_ward_fkey",
    "insert into worn values ('ann')": "badges_login_fkey",
    "update affluent set name = 'long'": "view affluent",
    "update wards set floor = issue('ann')": "badges_login_fkey",
}
NO_GUESSES = [
    "update staff set name = 'Ann', ward = 'b'",
    "insert into staff (id, cap, parts, phone, ward) values (3, 1, 1, '1', 'a')",
    "update names set name = 'Ann'",
    "insert into wards values ('d')",
    "update badges set colour = 'red'",
    "delete from badges",
    "delete from keys",
    "explain update staff set cap = 60",
]


@pytest.fixture(scope="module")
def tried(shop):
    shop.sql(CONSTRAINED)
    return shop.exec(rules_with(TRIED, database={"mask": HIDDEN}), shop.clerk)


@pytest.mark.parametrize("query", GUESSES)
def test_no_guess_is_put_to_a_constraint(tried, query):
    result = tried(query)
    assert result["status"] == "failed", result
    assert GUESSES[query] in result["reason"] and "The database gave" not in result["reason"]


@pytest.mark.parametrize("query", NO_GUESSES)
def test_other_writes_to_those_tables_run(tried, query):
    table_of(tried(query))


def test_other_constraints_and_trusted_ones_give_their_errors(shop, tried):
    assert 'unique constraint "staff_pkey"' in tried("insert into staff (id) values (1)")["reason"]
    assert "staff_ward_fkey" in tried("update staff set ward = 'z'")["reason"]
    trust = ["staff_login_key", "public.capped"]
    untried = shop.exec(rules_with(ALL_ROWS, database={"mask": HIDDEN, "trust": trust}))
    assert "23505" in untried("insert into staff (id, login) values (2, 'ann')")["reason"]
    assert "23514" in untried("update staff set cap = 60")["reason"]
    assert "masked column" in untried("update staff set parts = 70")["reason"]
