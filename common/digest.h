/* digest - SHA-256, random names, hex and base64. */
#pragma once
#include "common/buf.h"

#include <nettle/sha2.h> /* it uses the processor's SHA instructions, and libsodium does not */

enum { DIGEST_BYTES = 32 };

struct digest {
    char hex[2 * DIGEST_BYTES + 1];
};

struct digest digest_of(struct str bytes);
/* Over the parts joined by newlines. Only the last part may hold one itself. */
struct digest digest_of_lines(const struct str *parts, size_t count);
#define DIGEST_OF_LINES(...)                           \
    digest_of_lines((const struct str[]){__VA_ARGS__}, \
                    ARRAY_LEN(((const struct str[]){__VA_ARGS__})))
/* Of all that has gone into the state so far. */
struct digest digest_finish(struct sha256_ctx state);
/* 256 random bits in the same form: for tokens, salts and nonces. */
struct digest digest_random(void);
/* Takes the same time wherever they differ. */
bool digest_same_secret(struct str a, struct str b);

void digest_add_hex(struct buf *out, struct str bytes);
void digest_add_unhexed(struct buf *out, struct str hex); /* which we wrote, so it is not checked */
void digest_add_base64(struct buf *out, struct str bytes); /* standard alphabet, padded */
/* Appends what padded base64 stands for. Spaces and line ends in it are skipped. */
MUST_CHECK bool digest_decode_base64(struct str text, struct buf *out);
/* False unless `text` is padded base64 of exactly len bytes. */
MUST_CHECK bool digest_from_base64(struct str text, unsigned char *out, size_t len);
