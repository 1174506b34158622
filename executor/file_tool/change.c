#include "executor/file_tool/change.h"

#include "common/digest.h"
#include "common/text.h"
#include "executor/file_tool/lossy_write.h"
#include "executor/filter/scrub.h"
#include "executor/tools/file_ipc.h"

#include <string.h>

static bool decode(struct arena *arena, const struct json *run, const char *key, struct str *out,
                   struct error *err)
{
    const struct str text = *out = json_get_string(run, key);
    if (!text.len || !str_is(json_get_string(run, "encoding"), "base64"))
        return true;
    CLEANUP(buf_release) struct buf bytes = buf_with_limit(text.len + 1);
    return (digest_decode_base64(text, &bytes) ||
            fail(err, ERR_INVALID, "the text is not padded base64, as its encoding says")) &&
           arena_copy_buf(arena, &bytes, out, err);
}

bool change_apply(struct arena *arena, const struct change *change, struct str *out,
                  struct error *err)
{
    const struct str parts[] = {str_slice(change->old, 0, (size_t)change->from), change->text,
                                str_skip(change->old, (size_t)change->to)};
    char *bytes = arena_alloc(arena, parts[0].len + parts[1].len + parts[2].len + 1, 1, err);
    *out = (struct str){bytes, 0};
    for (size_t i = 0; bytes && i < ARRAY_LEN(parts); out->len += parts[i++].len)
        if (parts[i].len)
            memcpy(bytes + out->len, parts[i].ptr, parts[i].len);
    return bytes != NULL;
}

static const char *advice_on_no_match(struct str file, struct str wanted)
{
    if (str_find(wanted, STR(FILTER_MASK)) < wanted.len)
        return "What is masked cannot be matched: choose text beside it";
    if (!text_is_utf8(file) && str_find(wanted, SCRUB_REPLACEMENT) < wanted.len)
        return "The file is not UTF-8: choose text without U+FFFD, or give both texts in base64";
    if (str_has(wanted, '\n') && !str_has(wanted, '\r') && str_has(file, '\r'))
        return "The file has carriage returns, and line ends have to match too";
    return "It has to match exactly, with its blanks and control characters";
}

/* Marked bytes are not even looked at, so that the answer tells nothing about them. */
static bool find_once(struct marked file, struct str wanted, size_t *place, struct error *err)
{
    size_t count = 0;
    for (struct marked rest = file; rest.bytes.len;) {
        struct str run;
        if (marked_take_run(&rest, &run))
            continue;
        for (size_t at; (at = str_find(run, wanted)) < run.len; run = str_skip(run, at + 1)) {
            if (count++)
                return fail(err, ERR_INVALID,
                            "the text to replace occurs more than once. Add some of the text "
                            "around it");
            *place = (size_t)(run.ptr + at - file.bytes.ptr);
        }
    }
    return count || fail(err, ERR_INVALID, "the text to replace was not found. %s",
                         advice_on_no_match(file.bytes, wanted));
}

static bool stays_marked(struct marked before, struct marked after)
{
    for (size_t i = 0; i < before.bytes.len; i++)
        if (before.marks[i] && !after.marks[i])
            return false;
    return true;
}

static bool check_secrets_stay(struct arena *arena, struct filter *filter, struct marked before,
                               const struct change *change, struct error *err)
{
    const size_t from = (size_t)change->from, to = (size_t)change->to;
    struct str edited;
    struct marked after;
    if (!change_apply(arena, change, &edited, err) ||
        !filter_mark(filter, arena, edited, &after, err))
        return false;
    return (stays_marked(marked_slice(before, 0, from), after) &&
            stays_marked(marked_slice(before, to, SIZE_MAX),
                         marked_slice(after, from + change->text.len, SIZE_MAX))) ||
           fail(err, ERR_INVALID,
                "a secret in it would no longer be recognised and masked. Leave the text that "
                "announces the secret as it is");
}

static bool plan_edit(struct arena *arena, struct filter *filter, const struct json *run,
                      struct change *change, struct error *err)
{
    if (change->size < 0)
        return fail(err, ERR_INVALID, "no such file or folder");
    if ((size_t)change->size > change->old.len)
        return fail(err, ERR_INVALID, "it is larger than %zu MiB", FILE_IPC_BYTES / MIB);
    struct str wanted;
    if (!decode(arena, run, "old", &wanted, err) || !decode(arena, run, "new", &change->text, err))
        return false;
    if (!wanted.len)
        return fail(err, ERR_INVALID, "the text to replace is empty");
    struct marked file;
    size_t place = 0;
    if (!filter_mark(filter, arena, change->old, &file, err) ||
        !find_once(file, wanted, &place, err))
        return false;
    change->from = (int64_t)place;
    change->to = (int64_t)(place + wanted.len);
    return !marked_has_marks(file) || check_secrets_stay(arena, filter, file, change, err);
}

bool change_plan(struct arena *arena, struct filter *filter, const struct json *run, size_t limit,
                 struct change *change, struct error *err)
{
    change->is_edit = json_get(run, "old") != NULL;
    if (change->is_edit)
        return plan_edit(arena, filter, run, change, err);
    change->deletes = !json_get(run, "content");
    change->to = change->size < 0 ? 0 : change->size;
    return decode(arena, run, "content", &change->text, err) &&
           lossy_write_check(arena, filter, change->old, change->text, limit, err);
}
