#include "warden/cli/dev/authority.h"
#include "common/clock.h"
#include "common/io.h"
#include "warden/cli/dev/folder.h"

#include <gnutls/x509.h>
#include <sodium.h>

#define LIFE_MS (36500 * DAY_MS)
#define PEM_BYTES (4 * KIB)

/* A key and its certificate. The authority is one too. */
struct authority {
    gnutls_x509_privkey_t key;
    gnutls_x509_crt_t certificate;
};

static void release_pair(struct authority *pair)
{
    gnutls_x509_privkey_deinit(pair->key);
    gnutls_x509_crt_deinit(pair->certificate);
}

static void release_authority(void *authority)
{
    release_pair(authority);
}

/* Takes what a function of GnuTLS returns. */
static bool check(int code, struct error *err)
{
    return code >= 0 || fail(err, ERR_INVALID, "a certificate: %s", gnutls_strerror(code));
}

static bool init_pair(struct authority *pair, struct error *err)
{
    return check(gnutls_x509_privkey_init(&pair->key), err) &&
           check(gnutls_x509_crt_init(&pair->certificate), err);
}

/* It is still to be signed. */
static bool make_pair(const struct authority *pair, const char *name_type, struct str name,
                      bool is_authority, struct error *err)
{
    gnutls_x509_crt_t certificate = pair->certificate;
    unsigned char serial[16] = {1};
    randombytes_buf(serial + 1, sizeof serial - 1);
    const int64_t now = clock_now();
    const unsigned curve = GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1);
    return check(gnutls_x509_privkey_generate(pair->key, GNUTLS_PK_ECDSA, curve, 0), err) &&
           check(gnutls_x509_crt_set_version(certificate, 3), err) &&
           check(gnutls_x509_crt_set_serial(certificate, serial, sizeof serial), err) &&
           check(gnutls_x509_crt_set_activation_time(certificate, (now - HOUR_MS) / SECOND_MS),
                 err) &&
           check(gnutls_x509_crt_set_expiration_time(certificate, (now + LIFE_MS) / SECOND_MS),
                 err) &&
           check(gnutls_x509_crt_set_dn_by_oid(certificate, name_type, 0, name.ptr,
                                               (unsigned)name.len),
                 err) &&
           check(gnutls_x509_crt_set_key(certificate, pair->key), err) &&
           check(gnutls_x509_crt_set_basic_constraints(certificate, is_authority, -1), err);
}

static bool sign(const struct authority *authority, const struct authority *pair, struct error *err)
{
    return check(gnutls_x509_crt_sign2(pair->certificate, authority->certificate, authority->key,
                                       GNUTLS_DIG_SHA256, 0),
                 err);
}

static bool add_certificate(const struct authority *pair, struct buf *out, struct error *err)
{
    char pem[PEM_BYTES];
    size_t len = sizeof pem;
    if (!check(gnutls_x509_crt_export(pair->certificate, GNUTLS_X509_FMT_PEM, pem, &len), err))
        return false;
    buf_add(out, (struct str){pem, len});
    return true;
}

/* Kafka reads only PKCS #8. */
static bool add_pair(const struct authority *pair, struct buf *out, struct error *err)
{
    char pem[PEM_BYTES];
    size_t len = sizeof pem;
    if (!check(gnutls_x509_privkey_export_pkcs8(pair->key, GNUTLS_X509_FMT_PEM, NULL,
                                                GNUTLS_PKCS_PLAIN, pem, &len),
               err))
        return false;
    buf_add(out, (struct str){pem, len});
    sodium_memzero(pem, sizeof pem);
    return add_certificate(pair, out, err);
}

static bool write_pem(const char *path, const struct buf *pem, struct error *err)
{
    struct str text = {0};
    return buf_finish(pem, &text, err) && io_write_file(path, text, 0600, IO_REPLACE, err);
}

static bool make_authority(const struct authority *authority, const char *key_path,
                           const char *public_path, struct error *err)
{
    CLEANUP(buf_release) struct buf public = buf_with_limit(PEM_BYTES);
    CLEANUP(buf_wipe) struct buf both = buf_with_limit(2 * PEM_BYTES);
    return make_pair(authority, GNUTLS_OID_X520_COMMON_NAME, STR("warden"), true, err) &&
           sign(authority, authority, err) && add_certificate(authority, &public, err) &&
           add_pair(authority, &both, err) && write_pem(public_path, &public, err) &&
           write_pem(key_path, &both, err);
}

static bool read_authority(struct arena *arena, const struct authority *authority, const char *path,
                           struct error *err)
{
    struct str text = {0};
    if (!io_read_file(arena, path, 2 * PEM_BYTES, &text, err))
        return false;
    const gnutls_datum_t pem = {(unsigned char *)text.ptr, (unsigned)text.len};
    return (check(gnutls_x509_privkey_import2(authority->key, &pem, GNUTLS_X509_FMT_PEM, NULL, 0),
                  err) &&
            check(gnutls_x509_crt_import(authority->certificate, &pem, GNUTLS_X509_FMT_PEM),
                  err)) ||
           fail_context(err, "%s", path);
}

bool authority_open(struct arena *arena, const char *key_path, const char *public_path,
                    struct authority **out, struct error *err)
{
    struct authority *authority = *out = ARENA_NEW(arena, struct authority, 1, err);
    return authority && arena_own(arena, release_authority, authority, err) &&
           init_pair(authority, err) &&
           (folder_has(key_path) ? read_authority(arena, authority, key_path, err)
                                 : make_authority(authority, key_path, public_path, err));
}

/* Not CN, which is too short for the longest name of an agent. */
bool authority_issue(const struct authority *authority, struct str name, bool is_server,
                     struct buf *out, struct error *err)
{
    static const unsigned char loopback[] = {127, 0, 0, 1};
    CLEANUP(release_pair) struct authority pair = {0};
    return init_pair(&pair, err) && make_pair(&pair, GNUTLS_OID_LDAP_UID, name, false, err) &&
           (!is_server ||
            check(gnutls_x509_crt_set_subject_alt_name(pair.certificate, GNUTLS_SAN_IPADDRESS,
                                                       loopback, sizeof loopback, GNUTLS_FSAN_SET),
                  err)) &&
           sign(authority, &pair, err) && add_pair(&pair, out, err);
}
