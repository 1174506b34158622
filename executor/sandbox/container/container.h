/* container - the `container` level, for a level that puts an OCI runtime inside each sandbox.
 *
 * Such a level opens its pool here, and takes the other functions of its table from here too.
 */
#pragma once
#include "executor/sandbox/sandbox.h"

/* `plan` is the text of {"command": the runtime's words, "config": the bundle's config.json}, and
 * is empty for no runtime. launcher/oci/runtime.h says what is done with it. */
MUST_CHECK bool container_open_for(const struct sandbox_level *level, struct str plan,
                                   const struct sandbox_options *options, struct sandbox_pool **out,
                                   struct error *err);
void container_close(struct sandbox_pool *pool);
MUST_CHECK bool container_start(struct sandbox_pool *pool, const struct sandbox_job *job,
                                struct sandbox **out, struct error *err);
enum sandbox_limit container_reached(struct sandbox *sandbox);
int container_finish(struct sandbox *sandbox);
void container_destroy(struct sandbox *sandbox);
