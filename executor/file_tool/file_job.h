/* file_job - the executor's side of a `file` job that reads a range, writes, edits or makes a diff.
 *
 * Trust:   the file is hostile, and is held in memory, up to FILE_IPC_BYTES of it.
 * Memory:  the report points into the arena.
 * Errors:  none: they end up in the report, and nothing is changed.
 */
#pragma once
#include "executor/report/report.h"

/* Enough for the largest file before and after a change, with its marks. */
#define FILE_JOB_ARENA_BYTES (640 * MIB)

/* In place of supervise_job(), for a job of tools/file_ipc.h. `input` feeds that job. */
void file_job_supervise(struct arena *arena, const struct json *run, struct sandbox *sandbox,
                        int input, int stop_fd, struct report *report);
