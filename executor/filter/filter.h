/* filter - what every output passes through before it leaves the executor (docs/secrets.md).
 *
 * Secrets in their usual encodings, the known forms of credentials, private keys and the operator's
 * patterns become FILTER_MASK. Terminal escapes and control characters go. What comes out is UTF-8.
 * Filter first and cut afterwards: half a secret is not recognised.
 *
 * Trust:   input is hostile. Memory is bounded and time is linear.
 * Memory:  a filter and its streams end with their arenas, which wipe them.
 * Errors:  none once it is made. Text that cannot be checked is withheld, with a note in its place.
 * Threads: one at a time may use a filter and its streams. Make one for each job.
 */
#pragma once
#include "common/json.h"
#include "executor/filter/altered.h"
#include "executor/filter/marked.h"

#define FILTER_MASK "[masked]"
#define FILTER_WITHHELD "[the rest is withheld: it could not be checked against a mask pattern]"

struct filter;

/* Secrets are as secret_read() gives them. ERR_INVALID for a pattern with bad syntax. */
MUST_CHECK bool filter_new(struct arena *arena, struct str_list secrets, struct str_list patterns,
                           struct filter **out, struct error *err);
/* How many places were masked or withheld so far: a report's `output.masked`. */
uint64_t filter_masked(const struct filter *filter);

/* Appends a whole text, filtered. It may have grown. Returns the `enum altered` that apply. */
unsigned filter_text(struct filter *filter, struct str text, struct buf *out);
/* json_put_string() of the filtered text. For every name or sentence in a report. */
unsigned filter_put_string(struct filter *filter, struct buf *json, const char *key,
                           struct str text);
/* For a file that is not text, which masking would break: true if it holds nothing to mask and may
 * leave as it is. If not, withhold all of it; that counts as one place masked. */
MUST_CHECK bool filter_passes(struct filter *filter, struct str bytes);
/* Finds the bytes that would be masked or withheld, and changes and counts nothing. */
MUST_CHECK bool filter_mark(struct filter *filter, struct arena *arena, struct str bytes,
                            struct marked *out, struct error *err);

/* A text that comes in pieces. How it is split makes no difference. */
struct filter_stream;
typedef void filter_sink(void *context, struct str filtered);

MUST_CHECK bool filter_stream_new(struct filter *filter, struct arena *arena, filter_sink *sink,
                                  void *context, struct filter_stream **out, struct error *err);
void filter_stream_add(struct filter_stream *stream, struct str bytes);
/* At a line's end: sends what was held back, and goes on. The rest of a private key or a secret
 * that has begun is still masked. */
void filter_stream_flush(struct filter_stream *stream);
/* Appends what ending it after its last whole line would still send, and leaves it as it is. False
 * if that could not be checked. */
MUST_CHECK bool filter_stream_peek(const struct filter_stream *stream, struct buf *out);
/* Sends what was held back. Nothing may be added afterwards; ending again does nothing. */
void filter_stream_end(struct filter_stream *stream);
/* The `enum altered` that apply to what it has sent. */
unsigned filter_stream_altered(const struct filter_stream *stream);
