/* http_tool_limits - what the request of an `http` tool may hold. The warden and the executor both
 * check. */
#pragma once
#include "common/error.h"
#include "common/str.h"

#define HTTP_TOOL_METHODS "GET HEAD POST PUT PATCH DELETE OPTIONS"

/* What HTTP lets a header's name hold beside letters and digits, for str_is_name(). */
#define HTTP_TOOL_TOKEN_MARKS "!#$%&'*+-.^_`|~"

/* ERR_INVALID for a header that could start another, or that the executor has to set itself. */
MUST_CHECK bool http_tool_check_header(struct str name, struct str value, struct error *err);
