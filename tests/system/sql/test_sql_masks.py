"""A masked column stays masked, whatever a statement makes of it."""

import json

import psycopg
import pytest

from harness.shop import ALL_ROWS, rules_with, table_of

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
