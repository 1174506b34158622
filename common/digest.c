#include "common/digest.h"

#include <sodium.h>
#include <stdlib.h>

static char hex_digit(unsigned char value)
{
    return (char)('0' + value + (-(value > 9) & ('a' - '0' - 10)));
}

static struct digest to_hex(const unsigned char bytes[static DIGEST_BYTES])
{
    struct digest digest;
    /* Without a branch or a table, as it may be a secret, and in a loop that gcc vectorises. */
    for (size_t i = 0; i < DIGEST_BYTES; i++) {
        digest.hex[2 * i] = hex_digit(bytes[i] >> 4);
        digest.hex[2 * i + 1] = hex_digit(bytes[i] & 0xF);
    }
    digest.hex[sizeof digest.hex - 1] = '\0';
    return digest;
}

struct digest digest_finish(struct sha256_ctx state)
{
    unsigned char bytes[DIGEST_BYTES];
    sha256_digest(&state, sizeof bytes, bytes);
    return to_hex(bytes);
}

struct digest digest_of_lines(const struct str *parts, size_t count)
{
    struct sha256_ctx state;
    sha256_init(&state);
    for (size_t i = 0; i < count; i++) {
        if (i)
            sha256_update(&state, 1, (const uint8_t *)"\n");
        if (parts[i].len)
            sha256_update(&state, parts[i].len, (const uint8_t *)parts[i].ptr);
    }
    return digest_finish(state);
}

struct digest digest_of(struct str bytes)
{
    return digest_of_lines(&bytes, 1);
}

struct digest digest_random(void)
{
    unsigned char bytes[DIGEST_BYTES];
    randombytes_buf(bytes, sizeof bytes);
    return to_hex(bytes);
}

bool digest_same_secret(struct str a, struct str b)
{
    return a.len && a.len == b.len && sodium_memcmp(a.ptr, b.ptr, a.len) == 0;
}

/* libsodium ends its output with a NUL, for which buf_extend() leaves room. */
void digest_add_hex(struct buf *out, struct str bytes)
{
    char *room = bytes.len ? buf_extend(out, 2 * bytes.len) : NULL;
    if (room)
        sodium_bin2hex(room, 2 * bytes.len + 1, (const unsigned char *)bytes.ptr, bytes.len);
}

static unsigned digit_value(char digit)
{
    return ((unsigned)digit & 0xF) + 9 * ((unsigned)digit >> 6);
}

void digest_add_unhexed(struct buf *out, struct str hex)
{
    char *room = buf_extend(out, hex.len / 2);
    for (size_t i = 0; room && i < hex.len / 2; i++)
        room[i] = (char)(digit_value(hex.ptr[2 * i]) << 4 | digit_value(hex.ptr[2 * i + 1]));
}

void digest_add_base64(struct buf *out, struct str bytes)
{
    const size_t size = sodium_base64_encoded_len(bytes.len, sodium_base64_VARIANT_ORIGINAL);
    char *room = bytes.len ? buf_extend(out, size - 1) : NULL;
    if (room)
        sodium_bin2base64(room, size, (const unsigned char *)bytes.ptr, bytes.len,
                          sodium_base64_VARIANT_ORIGINAL);
}

bool digest_decode_base64(struct str text, struct buf *out)
{
    CLEANUP(freep) unsigned char *bytes = malloc(text.len + 1);
    size_t len = 0;
    if (!bytes || (text.len && sodium_base642bin(bytes, text.len, text.ptr, text.len, " \r\n", &len,
                                                 NULL, sodium_base64_VARIANT_ORIGINAL) != 0))
        return false;
    buf_add(out, (struct str){(char *)bytes, len});
    return true;
}

bool digest_from_base64(struct str text, unsigned char *out, size_t len)
{
    size_t decoded = 0;
    return text.len &&
           sodium_base642bin(out, len, text.ptr, text.len, NULL, &decoded, NULL,
                             sodium_base64_VARIANT_ORIGINAL) == 0 &&
           decoded == len;
}
