/* file_ipc - what a `file` job and its executor tell each other.
 *
 * Only the job may open the file, and only the executor knows what is secret in it. So the job
 * prints a header and the bytes, and then follows one command from its standard input.
 */
#pragma once
#include "common/json.h"

/* The most of a file that is sent, and so the largest that can be edited. */
#define FILE_IPC_BYTES (64 * MIB)
/* Sent on each side of a range, so that the filter sees a secret whole. */
#define FILE_IPC_MARGIN (256 * KIB)

struct file_ipc_header {
    int64_t size;      /* of the file; -1 if there is none */
    int64_t from, len; /* of the bytes that follow */
};

struct file_ipc_command {
    enum {
        FILE_IPC_FAIL,
        FILE_IPC_SUCCEED,
        FILE_IPC_REPLACE, /* the file's bytes [from, to) with the first text */
        FILE_IPC_COMPARE, /* the two texts */
        FILE_IPC_DIGEST,  /* print the file's size and SHA-256 */
    } kind;
    int32_t padding;
    int64_t from, to;
    int64_t lens[2]; /* of the texts that follow */
};

/* Whether this `run` is a job of that sort. */
bool file_ipc_is_needed(const struct json *run);
/* A range's `offset` and `length`, with their defaults. */
struct file_ipc_range {
    int64_t offset, length;
} file_ipc_range_of(const struct json *run);

/* For the job. Copies exactly len bytes from where `from` stands. False with errno set. */
MUST_CHECK bool file_ipc_copy(int from, int64_t len, int to);
