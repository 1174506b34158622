#include "common/http_tool_limits.h"

#include "common/text.h"

enum { NAME_MAX_BYTES = 128 };

bool http_tool_check_header(struct str name, struct str value, struct error *err)
{
    static const char *const reserved[] = {
        "Connection", "Content-Length",    "Expect",  "Host", "Idempotency-Key",
        "TE",         "Transfer-Encoding", "Upgrade",
    };
    if (!str_is_name(name, "-_.", NAME_MAX_BYTES))
        return fail(err, ERR_INVALID, "a header's name is 1 to %d of A-Za-z0-9_.-", NAME_MAX_BYTES);
    for (size_t i = 0; i < ARRAY_LEN(reserved); i++)
        if (str_is_caseless(name, reserved[i]))
            return fail(err, ERR_INVALID, "the header %s is not a tool's to set", reserved[i]);
    return !text_has_control(value) ||
           fail(err, ERR_INVALID, "the header %.*s must be one line, with no control character",
                STR_ARG(name));
}
