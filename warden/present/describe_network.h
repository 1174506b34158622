/* describe_network - an action's `network` and `env`, for the people who approve it. */
#pragma once
#include "common/json.h"

/* A line for each item. False if it is not of the shape that was expected. */
bool describe_network(struct buf *out, const struct json *list);
bool describe_variables(struct buf *out, const struct json *object);
