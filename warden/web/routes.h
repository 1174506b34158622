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
/* Whether the guard is an agent's. That runs on the loop, before the body is read. */
bool routes_is_agents(const struct route *route);
/* Whether the handler never blocks, and so needs no worker if the body is small. */
bool routes_is_quick(const struct route *route);
/* Runs one step, and makes a reply of its failure. */
void routes_run(handler_fn *step, struct exchange *x);
/* The guard, unless it is an agent's, and then the handler. Leaves a reply, or `x->next`. */
void routes_answer(const struct route *route, struct exchange *x);
/* Replies with the sentence: as JSON on the API's paths, and elsewhere as a page. Yields true. */
bool routes_refuse(struct exchange *x, unsigned status, const char *text);
