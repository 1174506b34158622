"""Past requests, written straight into the database: nothing else can give them an age."""

import json
import secrets
from datetime import timedelta

INSERT = """
INSERT INTO requests (id, agent, request_id, session_id, tool_name, fingerprint, body, action,
    digest, status, rule, needs, prompt, decided_by, result, pool, idempotent, attempt, claim_key,
    claim_nonce, stop_reason, parent, created_at, changed_at, due_at, seq)
SELECT id, 'worker', id, '', 'anyone', '', '', '', '', %s, '', needs,
    CASE WHEN needs <> '' THEN id ELSE '' END, %s, '', '', false, 0, '', '', '', %s, at, at + %s,
    at, nextval('event_numbers')
FROM generate_series(1, %s) AS n, CAST(%s AS text) AS needs,
    LATERAL (SELECT %s || n AS id, now() - %s - %s * n AS at) AS own
"""
APPROVE = """
INSERT INTO approvals SELECT id, decided_by, true, changed_at
FROM requests WHERE starts_with(id, %s)
"""
NO_TIME = timedelta()


def add(s, status, count, ago, *, over=NO_TIME, rules=(), by="", after=NO_TIME, parent=""):
    """The newest was made `ago`, and they are spread `over` a time. With `rules` they asked, and
    were answered `by` an account `after` a while."""
    prefix = secrets.token_hex(6)
    needs = json.dumps([{"rule": rule} for rule in rules]) if rules else ""
    s.sql(INSERT, status, by, parent, after, count, needs, prefix, ago, over / count)
    if by and status != "rejected":
        s.sql(APPROVE, prefix)
