/* container - the `container` level, for a level that puts an OCI runtime inside each sandbox. */
#pragma once
#include "executor/sandbox/sandbox.h"

/* `plan` is the text of {"command": the runtime's words, "config": the bundle's config.json,
 * "devices": the runtime's}, and is empty for no runtime. launcher/oci/runtime.h says what is done
 * with it. */
MUST_CHECK bool container_open_with(struct str plan, const struct sandbox_options *options,
                                    struct sandbox_pool **out, struct error *err);
