/* hello - the server name in the first bytes of a TLS connection (RFC 8446 and RFC 6066).
 *
 * Trust:   the bytes are hostile. What two servers could read differently is malformed.
 */
#pragma once
#include "common/str.h"

enum { HELLO_MAX_BYTES = 32 * KIB, HELLO_NAME_BYTES = 256 };

enum hello_verdict {
    HELLO_MALFORMED,
    HELLO_INCOMPLETE, /* ask again with more */
    HELLO_NOT_TLS,
    HELLO_NAMELESS,
    HELLO_NAMED,
};

/* `bytes` is all that the client has sent so far. A name is printable ASCII. */
enum hello_verdict hello_read(struct str bytes, char name[static HELLO_NAME_BYTES]);
