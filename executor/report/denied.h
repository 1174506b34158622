/* denied - what a sandbox refused to a job that then failed, in sentences. */
#pragma once
#include "executor/egress/refusals.h"
#include "executor/sandbox/denials.h"

/* Adds one for each kind of denial. They quote the job, so they have yet to be filtered. */
void denied_describe(const struct denials *denials, bool has_network, struct refusals *out);
