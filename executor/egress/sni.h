/* sni - the server name in the first bytes of a TLS connection (RFC 8446 and RFC 6066).
 *
 * Trust:   the bytes are hostile. What two servers could read differently is malformed.
 */
#pragma once
#include "common/str.h"

enum { SNI_MAX_BYTES = 32 * KIB, SNI_NAME_BYTES = 256 };

enum sni_verdict {
    SNI_MALFORMED,
    SNI_INCOMPLETE, /* ask again with more */
    SNI_NOT_TLS,
    SNI_NAMELESS,
    SNI_NAMED,
};

/* `bytes` is all that the client has sent so far. A name is printable ASCII. */
enum sni_verdict sni_read(struct str bytes, char name[static SNI_NAME_BYTES]);
