/* writable_check - refuse a rule set that one of its own jobs could rewrite, directly or by
 * applying staged changes.
 *
 * It goes by this machine's folders as they are now. What an executor elsewhere has under the same
 * names cannot be known here.
 *
 * Errors:  ERR_INVALID, starting with the place of the mount.
 */
#pragma once
#include "warden/policy/rules.h"

/* For a set that has its tools and agents. It fills in the `rule_files` of the tools. */
MUST_CHECK bool writable_check(struct rules *rules, struct error *err);
/* The same for a symbolic link. `folder` holds it, has no link in it, and is empty for the root. */
MUST_CHECK bool writable_check_link(const struct rules *rules, struct str link, struct str folder,
                                    struct error *err);
