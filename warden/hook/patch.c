#include "warden/hook/patch.h"

#include "common/text.h"

#include <ctype.h>

static const struct str headers[] = {
    STR_INIT("*** Add File:"),
    STR_INIT("*** Update File:"),
    STR_INIT("*** Delete File:"),
    STR_INIT("*** Move to:"),
};

/* From the first visible ASCII character. */
static struct str unindented(struct str line)
{
    while (line.len > 0 && !isgraph((unsigned char)line.ptr[0]))
        line = str_skip(line, 1);
    return line;
}

/* Whether Codex trims these is not for us to guess. */
static bool is_plain_name(struct str path)
{
    uint32_t character = 0;
    for (size_t at = 0, len = 0; at < path.len; at += len)
        if (!(len = text_decode(str_skip(path, at), &character)) || text_is_hidden(character))
            return false;
    return path.len > 0 && path.ptr[0] != ' ';
}

/* *path is zeroed if the line is no header. */
static bool read_header(struct str line, struct str *path, struct error *err)
{
    const struct str bare = str_trim(unindented(line));
    *path = (struct str){0};
    for (size_t i = 0; i < ARRAY_LEN(headers); i++) {
        if (!str_starts(bare, headers[i]))
            continue;
        *path = str_skip(bare, headers[i].len);
        return (str_take_byte(path, ' ') && is_plain_name(*path)) ||
               fail(err, ERR_INVALID, "the patch names no plain path in \"%.*s\"", STR_ARG(line));
    }
    return !str_starts(line, STR("***")) || str_is(bare, "*** Begin Patch") ||
           str_is(bare, "*** End Patch") || str_is(bare, "*** End of File") ||
           fail(err, ERR_INVALID, "the patch has an unknown line \"%.*s\"", STR_ARG(line));
}

bool patch_parse(struct arena *arena, struct str text, struct patch *out, struct error *err)
{
    *out = (struct patch){0};
    while (text.len > 0) {
        struct str line, path;
        str_cut(text, '\n', &line, &text);
        if (!read_header(line, &path, err) ||
            (path.len > 0 && !ARENA_PUSH(arena, out->files, out->count, err)))
            return false;
        if (out->count == 0 || str_is(str_trim(line), "*** End Patch"))
            continue;
        struct patch_file *file = &out->files[out->count - 1];
        if (path.len > 0)
            *file = (struct patch_file){path, line};
        file->text.len = (size_t)(line.ptr + line.len - file->text.ptr);
    }
    return out->count > 0 || fail(err, ERR_INVALID, "the patch names no file");
}
