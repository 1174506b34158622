/* render - an event, a request or a count, as text. Each form ends in a newline.
 *
 * Trust:   any part of an event may be hostile, and its payload need not be JSON. What is written
 *          is safe on a terminal, and nothing in an event can pass for a line of its own.
 */
#pragma once
#include "common/json.h"
#include "warden/audit/request_record.h"

#define RENDER_BYTES (64 * MIB)
#define RENDER_ARENA_BYTES (512 * MIB) /* enough to parse any payload */

enum render_form {
    RENDER_LINE,    /* with a short summary */
    RENDER_SUMMARY, /* that summary alone */
    RENDER_CSV,     /* see csv.h */
    RENDER_WHOLE,   /* a heading, and every member of the payload beneath it */
    RENDER_JSON,    /* one line, with all that its hash covers: schema/event.schema.json */
    RENDER_STORED,  /* the same, but takes the payload on trust, and so is not for terminals */
    RENDER_CUT,     /* the same, with the payload's digest in place of the payload */
};

void render_heading(struct buf *out, enum render_form form); /* if the form has one */
/* No form shows a payload that has a masked twin. */
void render_event(struct buf *out, const struct stored_event *event, enum render_form form);
/* The payload that everybody may see. */
struct str render_payload(const struct event *event);
/* The same as a tree. NULL if it is no JSON object. */
const struct json *render_parse(struct arena *arena, const struct event *event);

/* As RENDER_LINE, RENDER_CSV or RENDER_JSON. */
void render_request_heading(struct buf *out, enum render_form form);
void render_request(struct buf *out, const struct request_record *record, enum render_form form);

/* The groups of a count, a line each. `unit` is "events" or "requests". */
void render_count_heading(struct buf *out, const char *unit, const struct grouping *by,
                          enum render_form form);
void render_count(struct buf *out, const char *unit, const struct grouping *by,
                  const struct str *values, int64_t count, enum render_form form);
const char *render_unit(const struct search_filter *filter);
