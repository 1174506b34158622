#include "warden/model/status.h"

static const char *const names[] = {
    [STATUS_DENIED] = "denied",       [STATUS_INVALID] = "invalid",
    [STATUS_REJECTED] = "rejected",   [STATUS_EXPIRED] = "expired",
    [STATUS_CANCELLED] = "cancelled", [STATUS_ALLOWED] = "allowed",
    [STATUS_SUCCEEDED] = "succeeded", [STATUS_FAILED] = "failed",
    [STATUS_UNKNOWN] = "unknown",     [STATUS_PENDING] = "pending",
    [STATUS_QUEUED] = "queued",       [STATUS_RUNNING] = "running",
    [STATUS_CHECKING] = "checking",   [STATUS_NEW] = "new",
};

const char *status_name(enum status status)
{
    return names[status];
}

bool status_from_name(struct str name, enum status *out)
{
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (str_is(name, names[i])) {
            *out = (enum status)i;
            return true;
        }
    }
    return false;
}

bool status_is_final(enum status status)
{
    return status < STATUS_NEW;
}

bool status_went_ahead(enum status status)
{
    return status >= STATUS_ALLOWED && status_is_final(status);
}
