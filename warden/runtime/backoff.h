/* backoff - for loops that keep trying: pause after a failure, and keep an outage's log short. */
#pragma once
#include "common/error.h"

struct backoff {
    const char *task;
    int64_t pause_ms; /* 0 while all is well */
    int64_t logged_at;
};

/* Logs the first failure and then one a minute, and pauses, longer each time. */
void backoff_wait(struct backoff *backoff, const struct error *err);
void backoff_over(struct backoff *backoff);
/* One or the other, after each round of a loop. */
void backoff_after(struct backoff *backoff, bool worked, const struct error *err);
