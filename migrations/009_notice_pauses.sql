-- Notices that wait for a rate limit at the far end. warden/store/notices.h describes quotas.
CREATE TABLE notice_pauses (
    sink     text COLLATE "C" NOT NULL,
    kind     text NOT NULL,
    audience text NOT NULL,
    quota    text NOT NULL,
    ends_at  timestamptz NOT NULL,
    PRIMARY KEY (sink, kind, audience)
);
