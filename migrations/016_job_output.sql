-- What running jobs have printed: see warden/store/job_output.h.

CREATE TABLE job_output (
    id      text COLLATE "C" PRIMARY KEY,
    attempt bigint NOT NULL,
    printed text NOT NULL
);
