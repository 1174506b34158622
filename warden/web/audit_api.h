/* audit_api - the API's answers to a search, which are the pages' downloads too. */
#pragma once
#include "warden/web/audit_query.h"

/* Streams all that is left of the search, in the form that `format` names. */
MUST_CHECK bool audit_api_export(struct exchange *x, const struct audit_query *query,
                                 struct error *err);
MUST_CHECK bool audit_api_count(struct exchange *x, const struct audit_query *query,
                                struct error *err);
