#include "executor/staging/git_id.h"

#include "executor/system/path_fd.h"

#include <endian.h>
#include <errno.h>
#include <nettle/sha1.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct sha1_ctx begin(const char *type, size_t size)
{
    struct sha1_ctx state;
    char header[40];
    const int len = snprintf(header, sizeof header, "%s %zu", type, size);
    sha1_init(&state);
    sha1_update(&state, (size_t)len + 1, (const uint8_t *)header);
    return state;
}

struct git_id git_id_of(const char *type, struct str content)
{
    struct git_id id;
    struct sha1_ctx state = begin(type, content.len);
    if (content.len)
        sha1_update(&state, content.len, (const uint8_t *)content.ptr);
    sha1_digest(&state, sizeof id.bytes, id.bytes);
    return id;
}

struct git_id git_id_from(const char *bytes)
{
    struct git_id id;
    memcpy(id.bytes, bytes, sizeof id.bytes);
    return id;
}

bool git_id_equal(struct git_id a, struct git_id b)
{
    return memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}

bool git_id_is_zero(struct git_id id)
{
    return git_id_equal(id, (struct git_id){0});
}

struct git_hex git_id_hex(struct git_id id)
{
    struct git_hex hex;
    sodium_bin2hex(hex.text, sizeof hex.text, id.bytes, sizeof id.bytes);
    return hex;
}

bool git_id_parse(struct str hex, struct git_id *out)
{
    return hex.len == GIT_ID_DIGITS &&
           sodium_hex2bin(out->bytes, sizeof out->bytes, hex.ptr, hex.len, NULL, NULL, NULL) == 0 &&
           str_is(hex, git_id_hex(*out).text);
}

bool git_id_of_path(struct git_view view, struct str path, uint32_t *mode, struct git_id *id)
{
    struct stat status;
    char chunk[64 * KIB];
    CLEANUP(closep) const int found = git_view_find(view, path, &status);
    if (found >= 0 && S_ISLNK(status.st_mode)) {
        const ssize_t len = readlinkat(found, "", chunk, sizeof chunk);
        *mode = S_IFLNK;
        *id = git_id_of("blob", (struct str){chunk, len > 0 ? (size_t)len : 0});
        return len > 0;
    }
    CLEANUP(closep) const int fd = found >= 0 && S_ISREG(status.st_mode) ? path_fd_open(found) : -1;
    if (fd < 0)
        return false;
    struct sha1_ctx state = begin("blob", (size_t)status.st_size);
    ssize_t len = 0;
    while ((len = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk))) > 0)
        sha1_update(&state, (size_t)len, (const uint8_t *)chunk);
    sha1_digest(&state, sizeof id->bytes, id->bytes);
    *mode = S_IFREG | (status.st_mode & S_IXUSR ? 0755 : 0644);
    return len == 0;
}

bool git_is_entry_name(struct str name)
{
    if (!name.len || name.ptr[0] != '.')
        return name.len > 0;
    return !str_is(name, ".") && !str_is(name, "..") && !str_is_caseless(name, ".git");
}

uint32_t git_number(const char *bytes)
{
    uint32_t number;
    memcpy(&number, bytes, sizeof number);
    return be32toh(number);
}
