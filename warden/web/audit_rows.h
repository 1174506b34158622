/* audit_rows - events and requests as the audit pages show them. Each function adds an item to the
 * list `out`, a struct doc, and fits a struct audit_query_page. */
#pragma once
#include "common/document.h"
#include "warden/audit/request_record.h"

size_t audit_rows_put_event(void *out, const struct stored_event *event);
size_t audit_rows_put_request(void *out, const struct request_record *record);

/* These give the item, for a page that adds to it. */
struct doc audit_rows_add_event(struct doc list, const struct stored_event *event);
struct doc audit_rows_add_request(struct doc list, const struct request_record *record);
/* For fact.html. */
void audit_rows_add_fact(struct doc facts, struct str label, const struct json *value);
