-- What each form that was sent has led to: see warden/web/form.h.
CREATE TABLE form_replies (
    name text PRIMARY KEY,
    sealed text NOT NULL DEFAULT '', -- empty while the form is being handled
    ends_at timestamptz NOT NULL
);
