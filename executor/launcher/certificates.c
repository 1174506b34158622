#include "executor/launcher/certificates.h"

#include "executor/launcher/root.h"
#include "executor/sandbox/sandbox.h"

#include <arpa/inet.h>
#include <errno.h>
#include <nettle/base64.h>
#include <nettle/sha1.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define STORE_BYTES (4 * MIB)
#define JKS_MAGIC 0xFEEDFEEDU
enum { JKS_VERSION = 2, JKS_TRUSTED_CERTIFICATE = 2, JKS_COUNT_AT = 8 };

static void add_number(struct buf *out, size_t number)
{
    buf_add(out, (struct str){(const char *)&(uint32_t){htonl((uint32_t)number)}, 4});
}

static void add_name(struct buf *out, const char *name)
{
    buf_printf(out, "%c%c%s", '\0', (char)strlen(name), name);
}

static void add_entry(struct buf *store, uint32_t number, const struct buf *certificate)
{
    char alias[16];
    snprintf(alias, sizeof alias, "%u", number);
    add_number(store, JKS_TRUSTED_CERTIFICATE);
    add_name(store, alias);
    buf_add(store, STR("\0\0\0\0\0\0\0\0")); /* when it was added */
    add_name(store, "X.509");
    add_number(store, certificate->len);
    buf_add(store, (struct str){certificate->ptr, certificate->len});
}

/* The format's checksum starts with the usual password in UTF-16, and with fixed words. */
static void add_checksum(struct buf *store)
{
    const struct str start = STR("\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite");
    uint8_t sum[SHA1_DIGEST_SIZE];
    struct sha1_ctx hash;
    sha1_init(&hash);
    sha1_update(&hash, start.len, (const uint8_t *)start.ptr);
    sha1_update(&hash, store->len, (const uint8_t *)store->ptr);
    sha1_digest(&hash, sizeof sum, sum);
    buf_add(store, (struct str){(const char *)sum, sizeof sum});
}

/* Not digest_decode_base64(), which is made for secrets and would take ten times as long. */
static bool decode(struct str base64, struct buf *out)
{
    struct base64_decode_ctx state;
    base64_decode_init(&state);
    buf_clear(out);
    uint8_t *room = (uint8_t *)buf_extend(out, BASE64_DECODE_LENGTH(base64.len));
    return room && base64_decode_update(&state, &out->len, room, base64.len, base64.ptr) &&
           base64_decode_final(&state);
}

/* Java reads no PEM. Its own format, JKS, is a list of the same certificates. */
static void make_java_store(struct str pem, struct buf *store)
{
    const struct str begin = STR("-----BEGIN CERTIFICATE-----");
    CLEANUP(buf_release) struct buf certificate = buf_with_limit(STORE_BYTES);
    uint32_t count = 0;
    add_number(store, JKS_MAGIC);
    add_number(store, JKS_VERSION);
    add_number(store, count);
    for (struct str base64;
         str_cut(str_skip(pem, str_find(pem, begin) + begin.len), '-', &base64, &pem);) {
        if (decode(base64, &certificate))
            add_entry(store, count++, &certificate);
    }
    if (store->state != BUF_OK)
        return;
    memcpy(store->ptr + JKS_COUNT_AT, &(uint32_t){htonl(count)}, sizeof count);
    add_checksum(store);
}

static bool have_folder(const char *path)
{
    return mkdir(path, 0755) == 0 || errno == EEXIST;
}

/* The host's may be there already (container/host_files.h). Sets errno. */
static bool have_java_store(struct str pem)
{
    if (access(SANDBOX_JAVA_CERTIFICATES, F_OK) == 0)
        return true;
    CLEANUP(buf_release) struct buf store = buf_with_limit(STORE_BYTES);
    make_java_store(pem, &store);
    errno = ENOMEM;
    return store.state == BUF_OK && have_folder("/etc/ssl/certs/java") &&
           root_add_file(SANDBOX_JAVA_CERTIFICATES, (struct str){store.ptr, store.len});
}

bool certificates_write(const struct json *egress, struct error *err)
{
    if (!egress)
        return true;
    const struct str pem = json_get_string(egress, "certificates");
    return (have_folder("/etc/ssl") && have_folder("/etc/ssl/certs") &&
            root_add_file(SANDBOX_CERTIFICATES, pem) && have_java_store(pem)) ||
           fail_errno(err, "cannot write the job's CA certificates");
}
