#include "executor/filter/marked.h"

#include "common/text.h"
#include "executor/filter/filter.h"
#include "executor/filter/scrub.h"

struct marked marked_slice(struct marked all, size_t from, size_t to)
{
    from = from < all.bytes.len ? from : all.bytes.len;
    return from ? (struct marked){str_slice(all.bytes, from, to), all.marks + from}
                : (struct marked){str_slice(all.bytes, 0, to), all.marks};
}

bool marked_has_marks(struct marked all)
{
    return all.bytes.len && memchr(all.marks, 1, all.bytes.len);
}

bool marked_take_run(struct marked *rest, struct str *run)
{
    const bool is_marked = rest->marks[0];
    const unsigned char *change = memchr(rest->marks, !is_marked, rest->bytes.len);
    *run = str_slice(rest->bytes, 0, change ? (size_t)(change - rest->marks) : SIZE_MAX);
    *rest = marked_slice(*rest, run->len, SIZE_MAX);
    return is_marked;
}

static bool looks_spelled(struct str text)
{
    return str_starts(text, STR("\\u{")) ||
           (text.len >= 4 && str_starts(text, STR("\\x")) &&
            str_has(STR("89ABCDEF"), text.ptr[2]) && str_has(STR("0123456789ABCDEF"), text.ptr[3]));
}

void marked_add_spelled(struct buf *out, struct str bytes)
{
    while (bytes.len) {
        const size_t at = str_find(bytes, STR("\\"));
        text_add_visible(out, str_slice(bytes, 0, at), TEXT_KEEP_LINES);
        if (at < bytes.len)
            buf_add_text(out, looks_spelled(str_skip(bytes, at)) ? "\\u{5C}" : "\\");
        bytes = str_skip(bytes, at + 1);
    }
}

unsigned marked_add(struct buf *out, struct marked all, enum marked_form form)
{
    unsigned altered = 0;
    for (struct str run; all.bytes.len;) {
        if (marked_take_run(&all, &run)) {
            buf_add_text(out, FILTER_MASK);
            altered |= ALTERED_MASKED;
        } else if (form == MARKED_TEXT) {
            altered |= scrub_whole(run, out);
        } else if (form == MARKED_SPELLED) {
            marked_add_spelled(out, run);
        } else {
            buf_add(out, run);
        }
    }
    return altered;
}
