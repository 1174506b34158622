#include "executor/report/kept.h"

#include "common/clock.h"
#include "common/text.h"

enum { PROBLEM_BYTES = 160 };

static void release(void *object)
{
    buf_release(&((struct kept *)object)->members);
}

bool kept_new(struct arena *arena, const struct keeper *keeper, struct kept **out,
              struct error *err)
{
    if (!(*out = ARENA_NEW(arena, struct kept, 1, err)))
        return false;
    **out = (struct kept){.keeper = keeper, .members = buf_with_limit(MIB)};
    return arena_own(arena, release, *out, err);
}

static bool hand_over(struct kept *kept, const struct kept_part *part, int64_t *until,
                      struct error *err)
{
    if (!kept->keeper)
        return fail(err, ERR_INVALID, "Only `warden serve` keeps what a result has no room for.");
    if (part->bytes.len > KEPT_JOB_BYTES - kept->total)
        return fail(err, ERR_INVALID, "At most %zu MiB are kept of one job.", KEPT_JOB_BYTES / MIB);
    kept->total += part->bytes.len;
    return kept->keeper->keep(kept->keeper->context, part->name, part->bytes, until, err);
}

void kept_add(struct kept *kept, struct kept_part part)
{
    part.is_partial |= part.bytes.len > KEPT_PART_BYTES;
    part.bytes = part.is_binary ? str_slice(part.bytes, 0, KEPT_PART_BYTES)
                                : text_prefix(part.bytes, KEPT_PART_BYTES);
    struct buf *out = &kept->members;
    struct error why = {0};
    int64_t until = 0;
    json_put_key(out, part.name);
    json_open(out, NULL, '{');
    if (hand_over(kept, &part, &until, &why)) {
        json_put_int(out, "size", (int64_t)part.bytes.len);
        json_put_int(out, "offset", (int64_t)part.offset);
        json_put_text(out, "until", clock_format(until).text);
        if (part.is_binary)
            json_put_bool(out, "binary", true);
        if (part.is_partial)
            json_put_bool(out, "partial", true);
    } else {
        json_put_string(out, "problem", text_prefix(str_from(why.text), PROBLEM_BYTES));
    }
    json_close(out, '}');
}

void kept_put(const struct kept *kept, struct buf *out)
{
    if (!kept || !kept->members.len || kept->members.state != BUF_OK)
        return;
    json_open(out, "kept", '{');
    buf_add(out, (struct str){kept->members.ptr, kept->members.len});
    json_close(out, '}');
}
