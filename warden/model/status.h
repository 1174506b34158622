/* status - where a request stands. warden/request/state.h moves it from one to the next. */
#pragma once
#include "common/str.h"

/* An agent is told of the final ones, and of PENDING. */
enum status {
    STATUS_DENIED,
    STATUS_INVALID,
    STATUS_REJECTED,
    STATUS_EXPIRED,
    STATUS_CANCELLED,
    STATUS_ALLOWED,
    STATUS_SUCCEEDED,
    STATUS_FAILED,
    STATUS_UNKNOWN,
    /* The rest are not final. */
    STATUS_NEW,      /* not decided yet; no transaction commits one */
    STATUS_CHECKING, /* waits for a trial */
    STATUS_PENDING,  /* waits for people */
    STATUS_QUEUED,   /* waits for an executor */
    STATUS_RUNNING,
};

const char *status_name(enum status status);
MUST_CHECK bool status_from_name(struct str name, enum status *out);
bool status_is_final(enum status status);
/* It is final, and the action was or may have been carried out. */
bool status_went_ahead(enum status status);
