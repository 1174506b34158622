#include "warden/web/password.h"
#include "common/text.h"

#include <sodium.h>

static bool run_argon2id(struct str password, char out[static crypto_pwhash_STRBYTES])
{
    return crypto_pwhash_str_alg(out, password.ptr ? password.ptr : "", password.len,
                                 crypto_pwhash_OPSLIMIT_INTERACTIVE,
                                 crypto_pwhash_MEMLIMIT_INTERACTIVE,
                                 crypto_pwhash_ALG_ARGON2ID13) == 0;
}

static bool check_form(struct str password, struct error *err)
{
    size_t characters = 0;
    for (struct str rest = password; rest.len; characters++) {
        uint32_t c = 0;
        const size_t len = text_decode(rest, &c);
        if (len == 0 || c < ' ' || c == 0x7F)
            return fail(err, ERR_INVALID,
                        "a password is one line of UTF-8 text, without control characters");
        rest = str_skip(rest, len);
    }
    if (characters < PASSWORD_MIN_CHARACTERS || password.len > PASSWORD_MAX_BYTES)
        return fail(err, ERR_INVALID, "a password has at least %d characters and at most %d bytes",
                    PASSWORD_MIN_CHARACTERS, PASSWORD_MAX_BYTES);
    return true;
}

bool password_hash(struct arena *arena, struct str password, struct str *hash, struct error *err)
{
    char text[crypto_pwhash_STRBYTES];
    if (!check_form(password, err))
        return false;
    if (!run_argon2id(password, text))
        return fail(err, ERR_RETRY, "no memory to hash the password");
    return arena_copy(arena, str_from(text), hash, err);
}

bool password_matches(struct str hash, struct str password)
{
    if (hash.len == 0) {
        char unused[crypto_pwhash_STRBYTES];
        run_argon2id(password, unused);
        return false;
    }
    return crypto_pwhash_str_verify(hash.ptr, password.ptr ? password.ptr : "", password.len) == 0;
}
