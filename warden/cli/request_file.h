/* request_file - the requests that a command is given, as people save them.
 *
 * The input is JSON Lines. A request, or an array of requests, may also be spread over several
 * lines as `jq` does. A named file may be one request or one array in any layout. A line is never
 * held back unless it is a lone "{" or "[", so a program can hold a conversation over a pipe.
 *
 * Memory:  CLEANUP(request_file_close) struct request_file file = {0}.
 */
#pragma once
#include "warden/policy/request.h"

#include <stdio.h>

struct request_file {
    const char *name;
    FILE *lines;      /* NULL if it is one value, or empty */
    struct str items; /* requests yet to be moved into `line`, with commas between */
    struct buf line, spread;
    struct arena arena;
    bool has_begun, is_utf16;
};

/* `path` is NULL or "-" for standard input. */
MUST_CHECK bool request_file_open(const char *path, struct request_file *out, struct error *err);
void request_file_close(struct request_file *file);

/* Moves on to the next request. False at the end; then call request_file_finish(). */
bool request_file_next(struct request_file *file);
/* request_parse() on that request. */
MUST_CHECK bool request_file_parse(struct request_file *file, struct arena *arena,
                                   struct request *out, struct error *err);
/* Fails if the end was a read error, or the input is in UTF-16. */
MUST_CHECK bool request_file_finish(const struct request_file *file, struct error *err);
