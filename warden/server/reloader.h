/* reloader - load the rules again when asked to or when their files change, and tell a half-written
 * set.
 *
 * No set is given out while a program has one of its files open after writing, or if one changed
 * while they were read. Unasked, the files also have to rest for a second, and a set that does not
 * pass truncation_check() comes with a doubt. docs/authoring.md says what that leaves open.
 *
 * Memory:  the caller frees the rules that it is given.
 * Threads: one at a time.
 */
#pragma once
#include "warden/policy/policy.h"

enum { RELOADER_POLL_MS = 200 }; /* call reloader_poll() at least this often */

struct reloader;

/* Gives the first set. `path` is borrowed. With `on_change` false it loads only when asked. */
MUST_CHECK bool reloader_start(const char *path, bool on_change, struct reloader **out,
                               struct rules **first, struct error *err);
void reloader_free(struct reloader *reloader);
DEFINE_CLEANUP(struct reloader *, reloader_free)

/* For SIGHUP: somebody says that the files are as they should be. */
void reloader_ask(struct reloader *reloader);
/* Somebody has seen the files change, and does not vouch for them. */
void reloader_look(struct reloader *reloader);
/* *next is NULL if there is nothing new. If it may be incomplete, `doubt` gets a text that says
 * why, and else an empty one. Fails once for each state of the files that does not load. */
MUST_CHECK bool reloader_poll(struct reloader *reloader, const struct rules *current,
                              struct rules **next, struct error *doubt, struct error *err);
/* The set that was last given could not be put in force for now: give it again after a pause. */
void reloader_retry(struct reloader *reloader);
/* Whether the files are still as they were last read. */
bool reloader_is_current(const struct reloader *reloader);
