#include "warden/cli/print.h"
#include "common/text.h"

#include <stdio.h>

static bool print_bytes(struct str bytes, struct error *err)
{
    return fwrite(bytes.ptr, 1, bytes.len, stdout) == bytes.len || fail_errno(err, "cannot write");
}

bool print_text(const struct buf *text, struct error *err)
{
    struct str bytes;
    return buf_finish(text, &bytes, err) && print_bytes(bytes, err);
}

bool print_line(const struct buf *line, struct error *err)
{
    return print_text(line, err) && print_bytes(STR("\n"), err);
}

bool print_visible_line(const struct buf *line, struct error *err)
{
    struct str bytes;
    if (!buf_finish(line, &bytes, err))
        return false;
    text_print(bytes, TEXT_ONE_LINE);
    return print_bytes(STR("\n"), err);
}

bool print_json(struct doc doc, struct error *err)
{
    CLEANUP(buf_release) struct buf line = buf_with_limit(SIZE_MAX / 2); /* `doc` has the cap */
    doc_write(doc, &line);
    return print_line(&line, err);
}
