/* agents - the files in agents/ with which the agents of a private stack prove who they are.
 *
 * Both keep those that are there, and use the database and the broker that the environment names.
 */
#pragma once
#include "warden/policy/policy.h"

MUST_CHECK bool agents_add_tokens(const struct rules *rules, struct error *err);
/* For each agent that is on Kafka. */
MUST_CHECK bool agents_add_logins(const struct rules *rules, struct error *err);
