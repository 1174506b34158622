# PostgreSQL: read freely, ask before rows change, and refuse what could wipe data or widen rights.
# It takes a libpq connection string in the secret `database`. CREATE, ALTER and maintenance match
# no rule here, so they are denied until you add one.
version: 1

tools:
  sql:
    description: >-
      Run one PostgreSQL statement. Reads run at once. INSERT, UPDATE, DELETE and MERGE are tried
      first, and a person then approves the rows that they would change. The tables are listed in
      information_schema.
    parameters:
      query: {type: sql}
      values:
        type: list
        items: {type: scalar}
        optional: true
        description: The values of $1, $2 and so on.
    run: {kind: sql, statement: '${query}', values: '${values}'}

rules:
  - id: postgres/read
    tool: sql
    when: {query: {kind: [select, explain, show]}}
    then: allow

  - id: postgres/write
    tool: sql
    when: {query: {kind: [insert, update, delete, merge], missing_where: false}}
    then: ask
    reason: This changes rows.

  - id: postgres/write-all
    tool: sql
    when: {query: {kind: [update, delete], missing_where: true}}
    then: ask
    reason: This changes every row of a table, since no WHERE picks some.

  - id: postgres/destructive
    tool: sql
    when: {query: {kind: [drop, truncate]}}
    then: deny
    alert: true
    reason: >-
      DROP and TRUNCATE are not allowed. To remove rows, send a DELETE, which a person can check.

  - id: postgres/files
    tool: sql
    when: {query: {kind: copy}}
    then: deny
    alert: true
    reason: COPY is not allowed, since it reaches the server's files and programs. Use SELECT or INSERT.

  - id: postgres/roles
    tool: sql
    when: {query: {kind: role}}
    then: deny
    alert: true
    reason: Roles and their rights are not to be changed.

  - id: postgres/settings
    tool: sql
    when: {query: {kind: set}}
    then: deny
    reason: Settings are not to be changed.

  - id: postgres/system-tables
    tool: sql
    when:
      query:
        kind: [insert, update, delete, merge]
        writes: [pg_catalog.*, pg_settings, pg_authid, pg_auth_members, pg_db_role_setting, pg_class]
    then: deny
    alert: true
    reason: PostgreSQL's own tables are not to be changed.

  - id: postgres/opaque
    tool: sql
    when: {query: {opaque: true}}
    then: deny
    alert: true
    reason: What DO, CALL and EXECUTE would do cannot be known beforehand. Send the statement itself.

  - id: postgres/several
    tool: sql
    when: {query: {several: true}}
    then: deny
    reason: Send one statement at a time. A WITH can join several writes into one.

  - id: postgres/session
    tool: sql
    when: {query: {kind: [transaction, lock, other]}}
    then: deny
    reason: >-
      Each statement is a transaction of its own, so nothing can be begun, locked, prepared or
      listened to. Leave out FOR UPDATE.

  # For a quick answer and an alert. The executor refuses these and all like them, at any depth.
  - id: postgres/side-effects
    tool: sql
    when:
      query:
        kind: [select, explain, insert, update, delete, merge]
        calls: [set_config, setval, pg_terminate_backend, pg_cancel_backend, pg_reload_conf,
                pg_promote, pg_switch_wal, pg_stat_reset*, pg_create_*, pg_drop_*, pg_notify,
                pg_advisory_*, pg_try_advisory_*, pg_read_file, pg_read_binary_file, pg_ls_*,
                lo_creat*, lo_import, lo_export, lo_unlink, lo_put, lo_from_bytea, dblink*,
                query_to_xml*]
    then: deny
    alert: true
    reason: This calls a function that acts outside the statement, where no rollback reaches.
