/* routes - which handler answers a request, and who may call it. The table is in routes.c. */
#pragma once
#include "warden/web/handlers.h"

struct route {
    const char *method; /* GET serves HEAD too, and changes nothing */
    const char *path;   /* one segment may be "*" */
    handler_fn *guard;  /* runs first, and turns a caller away by making the reply; may be NULL */
    handler_fn *handler;
    size_t body_limit;
};

/* Sets x->path_arg. NULL, with a refusal as the reply, if there is no such route. */
const struct route *routes_find(struct exchange *x);
/* Always leaves a reply. */
void routes_answer(const struct route *route, struct exchange *x);
/* Replies with the sentence: as JSON on the API's paths, and elsewhere as a page. Yields true. */
bool routes_refuse(struct exchange *x, unsigned status, const char *text);
