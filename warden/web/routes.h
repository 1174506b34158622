/* routes - which handler answers a request, and who may call it. The table is in routes.c. */
#pragma once
#include "warden/web/exchange.h"

struct route {
    const char *method; /* GET serves HEAD too, and changes nothing */
    const char *path;   /* one segment may be "*" */
    /* Runs first, and turns a caller away by making the reply. NULL admits everybody. */
    bool (*guard)(struct exchange *x, struct error *err);
    /* Makes the reply, or fails: ERR_INVALID is told to the caller with 400, others are logged. */
    bool (*handler)(struct exchange *x, struct error *err);
    size_t body_limit;
};

/* Sets x->path_arg. NULL, with a refusal as the reply, if there is no such route. */
const struct route *routes_find(struct exchange *x);
/* Always leaves a reply. */
void routes_answer(const struct route *route, struct exchange *x);
/* Replies with the sentence: as JSON on the API's paths, and elsewhere as a page. */
void routes_refuse(struct exchange *x, unsigned status, const char *text);
