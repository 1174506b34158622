/* zone - a time zone, read once from the system's TZif file (RFC 8536).
 *
 * The C library has one zone for the whole process, and opens files to change it.
 *
 * Memory:  a zone lives in the arena.
 * Threads: a zone never changes once loaded, and asking it does no I/O.
 */
#pragma once
#include "common/arena.h"

struct zone;

/* `name` is like "Europe/Berlin", found under $TZDIR or /usr/share/zoneinfo. UTC needs no file. */
MUST_CHECK bool zone_load(struct arena *arena, struct str name, const struct zone **out,
                          struct error *err);
MUST_CHECK bool zone_parse(struct arena *arena, struct str tzif, const struct zone **out,
                           struct error *err);
/* The seconds that its clocks are ahead of UTC, at `time` in seconds since 1970. */
int64_t zone_offset(const struct zone *zone, int64_t time);
