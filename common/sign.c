#include "common/sign.h"
#include "common/digest.h"
#include "common/io.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>

#define PUBLIC_PREFIX "ed25519:"
#define SECRET_PREFIX "ed25519-secret:"
#define MAX_SIGNED_BYTES (16 * MIB)

static bool decode(struct str text, struct str prefix, unsigned char *out, size_t len)
{
    return str_starts(text, prefix) && digest_from_base64(str_skip(text, prefix.len), out, len);
}

static void key_from_seed(struct sign_key *key, unsigned char seed[static crypto_sign_SEEDBYTES])
{
    unsigned char public[crypto_sign_PUBLICKEYBYTES];
    crypto_sign_seed_keypair(public, key->secret, seed);
    sodium_memzero(seed, crypto_sign_SEEDBYTES);
    char *base64 = stpcpy(key->public_text, PUBLIC_PREFIX);
    sodium_bin2base64(base64, sizeof key->public_text - strlen(PUBLIC_PREFIX), public,
                      sizeof public, sodium_base64_VARIANT_ORIGINAL);
}

void sign_key_generate(struct sign_key *key)
{
    unsigned char seed[crypto_sign_SEEDBYTES];
    randombytes_buf(seed, sizeof seed);
    key_from_seed(key, seed);
}

bool sign_key_save(const struct sign_key *key, const char *path, struct error *err)
{
    unsigned char seed[crypto_sign_SEEDBYTES];
    crypto_sign_ed25519_sk_to_seed(seed, key->secret);
    CLEANUP(buf_wipe) struct buf line = buf_with_limit(128);
    buf_add_text(&line, SECRET_PREFIX);
    digest_add_base64(&line, (struct str){(const char *)seed, sizeof seed});
    buf_add_byte(&line, '\n');
    sodium_memzero(seed, sizeof seed);
    struct str text = {0};
    return buf_finish(&line, &text, err) && io_write_file(path, text, 0600, IO_KEEP_EXISTING, err);
}

bool sign_key_load(const char *path, struct sign_key *key, struct error *err)
{
    CLEANUP(closep) const int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return fail_errno(err, "cannot open the key %s", path);
    if (info.st_mode & S_IROTH)
        return fail(err, ERR_INVALID, "every user can read the key %s; chmod it to 600", path);

    CLEANUP(buf_wipe) struct buf line = buf_with_limit(128);
    struct str text = {0};
    unsigned char seed[crypto_sign_SEEDBYTES];
    if (!io_read_all(fd, &line, err) || !buf_finish(&line, &text, err) ||
        !decode(str_trim(text), STR(SECRET_PREFIX), seed, sizeof seed))
        return fail(err, ERR_INVALID, "%s is not a secret key; `warden keygen` makes one", path);
    key_from_seed(key, seed);
    return true;
}

void sign_key_wipe(struct sign_key *key)
{
    sodium_memzero(key, sizeof *key);
}

bool sign_check_public(struct str public_text, struct error *err)
{
    unsigned char public[crypto_sign_PUBLICKEYBYTES];
    if (str_starts(public_text, STR(SECRET_PREFIX)))
        return fail(err, ERR_INVALID,
                    "that is a secret key; use the public one, which `warden keygen` printed");
    if (!decode(public_text, STR(PUBLIC_PREFIX), public, sizeof public))
        return fail(err, ERR_INVALID,
                    "a public key is \"" PUBLIC_PREFIX "\" and 44 characters of base64, as "
                    "`warden keygen` prints it");
    return true;
}

static bool compose(struct buf *message, const char *purpose, struct str subject, struct str body,
                    struct str *out, struct error *err)
{
    if (str_has(subject, '\n'))
        return fail(err, ERR_INVALID, "a signature's subject holds a newline");
    buf_printf(message, "%s\n", purpose);
    buf_add(message, subject);
    buf_add_byte(message, '\n');
    buf_add(message, body);
    return buf_finish(message, out, err);
}

bool sign_message(const struct sign_key *key, const char *purpose, struct str subject,
                  struct str body, struct signature *out, struct error *err)
{
    CLEANUP(buf_release) struct buf message = buf_with_limit(MAX_SIGNED_BYTES);
    struct str text = {0};
    if (!compose(&message, purpose, subject, body, &text, err))
        return false;
    unsigned char raw[crypto_sign_BYTES];
    crypto_sign_detached(raw, NULL, (const unsigned char *)text.ptr, text.len, key->secret);
    sodium_bin2base64(out->text, sizeof out->text, raw, sizeof raw, sodium_base64_VARIANT_ORIGINAL);
    return true;
}

bool sign_verify(struct str_list public_keys, const char *purpose, struct str subject,
                 struct str body, struct str signature, struct error *err)
{
    unsigned char raw[crypto_sign_BYTES];
    if (!digest_from_base64(signature, raw, sizeof raw))
        return fail(err, ERR_INVALID, "the signature is missing, or not 64 bytes in padded base64");
    CLEANUP(buf_release) struct buf message = buf_with_limit(MAX_SIGNED_BYTES);
    struct str text = {0};
    if (!compose(&message, purpose, subject, body, &text, err))
        return false;
    for (size_t i = 0; i < public_keys.count; i++) {
        unsigned char public[crypto_sign_PUBLICKEYBYTES];
        if (decode(public_keys.items[i], STR(PUBLIC_PREFIX), public, sizeof public) &&
            crypto_sign_verify_detached(raw, (const unsigned char *)text.ptr, text.len, public) ==
                0)
            return true;
    }
    return fail(err, ERR_INVALID, "the signature was not made by an accepted key");
}
