/* door - what the rules and an executor agree on about doors (docs/network.md). A door is a
 * credential proxy on a job's loopback. */
#pragma once
#include "common/http_tool_limits.h"
#include "common/str.h"

/* Ports on a job's own loopback. */
enum { DOOR_LOWEST_PORT = 1024, DOOR_PROXY_PORT = 3128 };
enum { DOOR_MAX_COUNT = 16 };

#define DOOR_METHODS HTTP_TOOL_METHODS

/* What a cell has for a key, since the SDKs do not start without one. No door passes it on. */
#define DOOR_PLACEHOLDER "added-by-the-proxy"
