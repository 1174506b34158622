tool: sql
cases:
  - {parameters: {query: "select * from plans where name = 'please drop my plan'"}, expect: allow}
  - {parameters: {query: 'select * from orders where id = $1', values: [7]}, expect: allow}
  - {parameters: {query: explain delete from orders}, expect: allow, rule: postgres/read}
  - {parameters: {query: select * from hr.Salaries}, expect: deny, rule: no-salaries}
  - {parameters: {query: selct 1}, expect: invalid}

  - {parameters: {query: update orders set paid = true where id = 7}, expect: ask, rule: postgres/write}
  - {parameters: {query: update orders set paid = true where 1 = 1}, expect: ask, rule: postgres/write-all}
  - parameters: {query: with gone as (delete from orders where id < 9 returning 1) select 1}
    changes: {deleted: {orders: 8, order_lines: 30}}
    expect: ask
  - name: few orders, with many lines
    parameters: {query: delete from orders where id < 9}
    changes: {deleted: {orders: 8, order_lines: 3000}}
    expect: deny
    rule: no-mass-deletion

  - {parameters: {query: drop table orders}, expect: deny, alerts: [postgres/destructive]}
  - {parameters: {query: alter table orders drop paid}, expect: deny, rule: postgres/destructive}
  - {parameters: {query: "copy orders to program 'id'"}, expect: deny, rule: postgres/files}
  - {parameters: {query: grant all on orders to public}, expect: deny, rule: postgres/roles}
  - {parameters: {query: set role postgres}, expect: deny, rule: postgres/settings}
  - {parameters: {query: delete from pg_authid where rolsuper}, changes: {deleted: {pg_authid: 1}},
     expect: deny, rule: postgres/system-tables}
  - parameters: {query: "select 1; do $$ begin execute 'dr'||'op table orders'; end $$"}
    expect: deny
    rule: postgres/opaque
  - {parameters: {query: select 1; select 2}, expect: deny, rule: postgres/several}
  - {parameters: {query: select * from orders for update}, expect: deny, rule: postgres/session}
  - {parameters: {query: select pg_terminate_backend(7)}, expect: deny, rule: postgres/side-effects}
  - {parameters: {query: select * into copied from orders}, expect: deny}
