/* email - one bare address, which can reach no domain but the one after its "@".
 *
 * Trust:   addresses are hostile. Refused: display names, comments, quotes, lists, non-ASCII,
 *          address literals, and the routing forms a%b@c and a!b@c that some relays still follow.
 * Errors:  ERR_INVALID, with a phrase that goes after the name of the value.
 */
#pragma once
#include "common/arena.h"

/* The address with its domain in lower case. */
MUST_CHECK bool email_parse(struct arena *arena, struct str text, struct str *out,
                            struct error *err);
struct str email_domain(struct str address);
