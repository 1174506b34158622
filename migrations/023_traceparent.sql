-- For the jobs and log lines of a request that came with one: see common/trace.h.

ALTER TABLE requests ADD traceparent text;
