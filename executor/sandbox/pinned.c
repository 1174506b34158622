#include "executor/sandbox/pinned.h"

#include "common/digest.h"
#include "common/io.h"
#include "executor/sandbox/sandbox_spec.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool is_digest(struct str text)
{
    return text.len == 2 * (size_t)DIGEST_BYTES && strspn(text.ptr, "0123456789abcdef") == text.len;
}

static bool is_pinned_path(const struct json *object, struct str path, struct str sha256)
{
    return object->count == 2 && sandbox_spec_is_plain_path(path) && is_digest(sha256);
}

bool pinned_parse(const struct json *sandbox, struct pinned *out, struct error *err)
{
    const struct json *image = json_get(sandbox, "image");
    const struct json *module = json_get(sandbox, "module");
    const bool is_folder = json_get(image, "folder");
    *out = (struct pinned){.programs = json_get(sandbox, "pins"),
                           .image_file = json_get_string(image, is_folder ? "folder" : "file"),
                           .image_sha256 = json_get_string(image, "sha256"),
                           .image_is_folder = is_folder,
                           .module_file = json_get_string(module, "file"),
                           .module_sha256 = json_get_string(module, "sha256")};
    bool sound = !out->programs || json_is(out->programs, JSON_OBJECT);
    JSON_EACH (pin, out->programs)
        sound = sound && sandbox_spec_is_plain_path(pin->key) && json_is(pin, JSON_STRING) &&
                is_digest(pin->text);
    if (!sound)
        return fail(err, ERR_INVALID, "sandbox.pins must give a SHA-256 for each absolute path");
    if (image && !is_pinned_path(image, out->image_file, out->image_sha256))
        return fail(err, ERR_INVALID,
                    "sandbox.image must have an absolute `file` or `folder`, and a `sha256`");
    if (module && !is_pinned_path(module, out->module_file, out->module_sha256))
        return fail(err, ERR_INVALID, "sandbox.module must have an absolute `file` and a `sha256`");
    return !module || str_is(json_get_string(sandbox, "isolation"), "wasm") ||
           fail(err, ERR_INVALID, "sandbox.module is for isolation: wasm");
}

void pinned_put(struct buf *out, const struct pinned *pinned)
{
    if (pinned->programs)
        json_put_value(out, "pins", pinned->programs);
    if (!pinned->image_file.len)
        return;
    json_open(out, "image", '{');
    json_put_string(out, "file", pinned->image_file);
    json_put_string(out, "sha256", pinned->image_sha256);
    json_close(out, '}');
}

bool pinned_hash(int from, int to, struct digest *out, struct error *err)
{
    struct sha256_ctx state;
    sha256_init(&state);
    char chunk[64 * KIB];
    for (ssize_t len; (len = TEMP_FAILURE_RETRY(read(from, chunk, sizeof chunk)));) {
        if (len < 0)
            return fail_errno(err, "cannot read it");
        sha256_update(&state, (size_t)len, (const uint8_t *)chunk);
        if (to >= 0 && !io_write_all(to, (struct str){chunk, (size_t)len}, err))
            return fail_context(err, "copying it");
    }
    *out = digest_finish(state);
    return true;
}

bool pinned_match(const struct digest *found, struct str sha256, struct error *err)
{
    return str_is(sha256, found->hex) ||
           fail(err, ERR_INVALID, "its SHA-256 is %s, not %.*s", found->hex, STR_ARG(sha256));
}

bool pinned_copy(int from, int to, struct str sha256, struct error *err)
{
    struct digest found;
    return pinned_hash(from, to, &found, err) && pinned_match(&found, sha256, err);
}
