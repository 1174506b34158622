/* progress - a bar on standard error, if that is a terminal and the work turns out to be long. */
#pragma once
#include "common/base.h"

struct progress {
    const char *label;
    bool is_wanted;
    int64_t total; /* the caller sets it before the first step */
    int64_t steps, drawn_at;
};

struct progress progress_begin(const char *label);
/* Call it for each item, with how much of the total is done. */
void progress_step(struct progress *progress, int64_t done);
void progress_end(struct progress *progress); /* wipes the bar */
