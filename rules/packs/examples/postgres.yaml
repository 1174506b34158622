# The postgres pack, with a masked column, a table that is off limits and a cap on deletions.
version: 1
include: [postgres]

secrets:
  database: {env: DATABASE_URL}

agents:
  analyst: {auth: topic, tools: [sql]}

tools:
  sql:
    database: {mask: [customers.email]}

rules:
  - id: no-salaries
    tool: sql
    when: {query: {reads: salaries, opaque: false}}
    then: deny

  - id: no-mass-deletion
    tool: sql
    when: {query: {kind: [delete, merge]}}
    changes: {deleted: {above: 1000}}
    then: deny
    alert: true
    reason: That deletes more than 1,000 rows.
