/* restore_check - stop a warden whose database has lost commits, before it acts on it.
 *
 * The store calls it at the start, and whenever the database may be another: see
 * warden/store/restore_guard.h. If Kafka cannot be read then, a warden that has never passed does
 * nothing. One that has goes by its own memory and its file, and checks the rest when Kafka is
 * back.
 *
 * Threads: a process has one warden. restore_check_run() is one of its tasks.
 */
#pragma once
#include "warden/runtime/service.h"

/* Checks once, with rules that are not in force yet. It is no error if Kafka is away. */
MUST_CHECK bool restore_check_first(const struct service *service, const struct rules *rules,
                                    struct error *err);
/* From now on no transaction begins on a database that has not passed. */
void restore_check_enforce(const struct service *service);
MUST_CHECK bool restore_check_run(const struct service *service, struct error *err);
