-- An approval covers the preview that was shown. warden/store/requests.h describes the columns.

ALTER TABLE requests
    ADD binds           boolean NOT NULL DEFAULT false,
    ADD preview_digest  text NOT NULL DEFAULT '',
    ADD preview_changed boolean NOT NULL DEFAULT false,
    ADD preview_readers text NOT NULL DEFAULT '',
    ADD alerted         text NOT NULL DEFAULT '',
    ADD follows_session boolean NOT NULL DEFAULT false,
    ADD lost_attempts   bigint NOT NULL DEFAULT 0;

ALTER TABLE approvals ADD is_void boolean NOT NULL DEFAULT false; -- its preview has changed
ALTER TABLE grants ADD findings text NOT NULL DEFAULT '';         -- of the preview that was shown
ALTER TABLE slack_posts ADD is_superseded boolean NOT NULL DEFAULT false;

UPDATE requests SET lost_attempts = attempt - 1
    WHERE status IN ('queued', 'running') AND attempt > 1;

-- Previews that are still needed get the digest of what they show, as executor/report/report.c
-- makes it. If their output was filtered or cut it will not match, and people are asked again.
WITH previews AS MATERIALIZED (
    SELECT job.id, replace(nullif(job.result, ''), '\u0000', '\ufffd')::json -> 'output' AS output
    FROM requests parent JOIN requests job ON job.id = parent.preview
    WHERE parent.status IN ('checking', 'pending')
)
UPDATE requests SET binds = true, findings = coalesce(encode(sha256(convert_to(
        (output ->> 'exit_code') || E'\n' || coalesce(output ->> 'http_status', '0') || E'\n'
        || encode(sha256(convert_to(output ->> 'stdout', 'UTF8')), 'hex') || E'\n'
        || encode(sha256(convert_to(output ->> 'stderr', 'UTF8')), 'hex'), 'UTF8')), 'hex'), '')
    FROM previews WHERE requests.id = previews.id AND output -> 'limit' IS NULL;

UPDATE requests parent
    SET preview_digest = encode(sha256(convert_to(job.claim_nonce || E'\n' || job.findings, 'UTF8')), 'hex')
    FROM requests job
    WHERE parent.status = 'pending' AND job.id = parent.preview AND job.findings <> '';
