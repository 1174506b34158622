/* excerpt - a range of a file, which a report has in place of the job's standard output. */
#pragma once
#include "executor/filter/marked.h"

struct excerpt {
    struct marked rest;   /* from its start to well beyond its end, or to the file's */
    int64_t offset, size; /* where it starts, and the whole file's */
    size_t length;        /* that was asked for */
    bool is_base64;
};

/* About `room` bytes at most. It ends neither inside a secret nor, as text, inside a character. */
struct marked excerpt_take(const struct excerpt *excerpt, size_t room);
