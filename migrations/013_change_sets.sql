-- A request's change set, and undoing it. warden/store/requests.h describes the columns.

ALTER TABLE requests
    ADD changes         text NOT NULL DEFAULT '',
    ADD changes_summary text NOT NULL DEFAULT '',
    ADD omitted         text NOT NULL DEFAULT '',
    ADD undoes          text COLLATE "C" NOT NULL DEFAULT '';

CREATE INDEX requests_undoing ON requests (undoes) WHERE undoes <> '';
