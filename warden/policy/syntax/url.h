/* url - the URLs that every parser reads alike, in one spelling.
 *
 * libcurl's parser mends what it is given (missing slashes, odd addresses, encoded hosts) without
 * telling. Whoever fetches the URL may mend it differently, so here all of that is refused.
 *
 * Trust:   URLs are hostile.
 * Errors:  ERR_INVALID, with a phrase that goes after the name of the value.
 */
#pragma once
#include "common/arena.h"

struct url_path {
    /* Dot segments resolved, plain characters decoded, and every other escape in upper case. */
    struct str exact;
    /* As the most forgiving server reads it: all decoded, without empty segments and ";x". */
    struct str loose;
};

struct url {
    struct str scheme, host; /* in lower case; see host.h */
    int64_t port;            /* 0 if none is given, and the scheme has none that we know */
    bool has_default_port;
    struct url_path path;
    struct str text;     /* all of it, put together again */
    struct str resource; /* the same without the fragment */
};

MUST_CHECK bool url_parse(struct arena *arena, struct str text, struct url *out, struct error *err);

/* The parts on their own, as conditions name them. */
MUST_CHECK bool url_parse_scheme(struct arena *arena, struct str text, struct str *out,
                                 struct error *err);
MUST_CHECK bool url_parse_path(struct arena *arena, struct str text, struct url_path *out,
                               struct error *err);
