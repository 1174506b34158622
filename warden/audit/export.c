#include "warden/audit/export.h"
#include "common/clock.h"
#include "warden/audit/render.h"
#include "warden/store/audit_scan.h"

#include <inttypes.h>

static bool write_out(const struct export *export, const struct buf *lines, struct error *err)
{
    struct str text;
    return buf_finish(lines, &text, err) &&
           (fwrite(text.ptr, 1, text.len, export->out) == text.len ||
            fail_errno(err, "cannot write"));
}

static bool write_chain(const struct stored_chain *stored, void *export, struct error *err)
{
    const struct chain *chain = &stored->chain;
    CLEANUP(buf_release) struct buf line = buf_with_limit(RENDER_BYTES);
    json_open(&line, NULL, '{');
    json_put_string(&line, "registers", chain->id);
    json_put_string(&line, "writer", chain->writer);
    json_put_text(&line, "started_at", clock_format(chain->started_at).text);
    json_put_string(&line, "after_chain", chain->after_chain);
    json_put_int(&line, "after_seq", chain->after_seq);
    json_put_string(&line, "after_hash", chain->after_hash);
    json_put_int(&line, "length", stored->end.length);
    json_put_text(&line, "head", stored->end.head.hex);
    json_close(&line, '}');
    buf_add_byte(&line, '\n');
    return write_out(export, &line, err);
}

static bool write_event(const struct stored_event *stored, void *context, struct error *err)
{
    struct export *export = context;
    const struct event *event = &stored->event;
    CLEANUP(buf_release) struct buf lines = buf_with_limit(RENDER_BYTES);
    render_event(&lines, stored, RENDER_JSON);
    if (export->is_archive && event->masked.len) {
        json_open(&lines, NULL, '{');
        json_put_int(&lines, "unmasks", stored->number);
        json_put_string(&lines, "salt", event->salt);
        json_put_raw(&lines, "payload", event->payload);
        json_close(&lines, '}');
        buf_add_byte(&lines, '\n');
    }
    struct chain_state *chain = checkpoint_index_chain(export->index, event->chain, err);
    if (!chain || !write_out(export, &lines, err))
        return fail_context(err, "event number %" PRId64, stored->number);
    chain->exported = (struct chain_mark){event->seq, chain_hash_from(stored->hash)};
    export->events++;
    return true;
}

bool export_trail(struct txn *txn, struct export *export, struct error *err)
{
    return audit_scan_chains(txn, write_chain, export, err) &&
           stored_event_each_in(txn, INT64_MIN, export->through, NULL, write_event, export, err);
}

struct digest export_add_line(const struct digest *before, struct str line)
{
    return DIGEST_OF_LINES(str_from(before->hex), line);
}
