/* agents - give each agent of `warden dev` its token and, if it is on Kafka, its login. */
#pragma once
#include "warden/policy/policy.h"

/* Keeps those that are there. Uses the database and the broker that the environment names. */
MUST_CHECK bool agents_prepare(const struct rules *rules, struct error *err);
