#include "warden/web/request_context.h"
#include "warden/request/freeze.h"
#include "warden/store/frozen_agents.h"
#include "warden/web/page.h"

#include <sys/param.h>

enum {
    NAMES_SHOWN = 6,
    STEPS_UNFOLDED = 3,
    STEPS_SHOWN = 20,
};

static void put_term(struct buf *data, const struct quorum *quorum, const struct quorum_line *line,
                     const struct account *accounts, size_t account_count)
{
    const int64_t missing = MAX(line->need.count - (int64_t)line->approvers.count, 0);
    CLEANUP(buf_release) struct buf names = buf_with_limit(4 * KIB);
    int64_t could = 0;
    for (size_t i = 0; i < account_count; i++)
        if (quorum_counts_for(quorum, &line->need, &accounts[i], true) &&
            !(missing && str_list_has(line->approvers, accounts[i].name)) && ++could <= NAMES_SHOWN)
            buf_printf(&names, "%s%.*s", could > 1 ? ", " : "", STR_ARG(accounts[i].name));

    json_open(data, NULL, '{');
    request_view_put_need(data, line);
    json_put_bool(data, "too_few", could < missing);
    if (could > NAMES_SHOWN)
        json_put_int(data, "many", could);
    else
        json_put_string(data, "could", (struct str){names.ptr, names.len});
    json_close(data, '}');
}

static bool put_terms(struct txn *txn, struct buf *data, const struct request_view *view,
                      struct error *err)
{
    struct account *accounts = NULL;
    size_t count = 0;
    if (view->row->status == STATUS_PENDING && !accounts_list(txn, &accounts, &count, err))
        return false;
    json_open(data, "terms", '[');
    for (size_t i = 0; i < view->quorum.count; i++)
        put_term(data, &view->quorum, &view->quorum.lines[i], accounts, count);
    json_close(data, ']');
    return true;
}

static bool put_steps(struct buf *data, const char *key, struct request_list steps, size_t from,
                      size_t to, struct error *err)
{
    json_open(data, key, '[');
    for (size_t i = from; i < MIN(to, steps.count); i++) {
        json_open(data, NULL, '{');
        if (!request_view_put_list_item(data, &steps.items[i], err))
            return false;
        json_put_text(data, "headline", page_headline(steps.items[i].status));
        page_put_time(data, "asked", steps.items[i].created_at);
        json_close(data, '}');
    }
    json_close(data, ']');
    return true;
}

static bool put_session(struct txn *txn, const struct account *viewer, struct buf *data,
                        const struct request_row *row, struct error *err)
{
    struct request_list steps = {0};
    if (row->session_id.len == 0)
        return true;
    if (!request_list_before(txn, viewer, row, STEPS_SHOWN + 1, &steps, err))
        return false;
    json_open(data, "session", '{');
    json_put_bool(data, "has_steps", steps.count > 0);
    json_put_int(data, "folded", MAX((int64_t)MIN(steps.count, STEPS_SHOWN) - STEPS_UNFOLDED, 0));
    json_put_bool(data, "goes_on", steps.count > STEPS_SHOWN);
    if (!put_steps(data, "latest", steps, 0, STEPS_UNFOLDED, err) ||
        !put_steps(data, "older", steps, STEPS_UNFOLDED, STEPS_SHOWN, err))
        return false;
    json_close(data, '}');
    return true;
}

static bool put_successor(struct txn *txn, const struct account *viewer, struct buf *data,
                          const struct request_row *row, struct error *err)
{
    struct request_row *current = NULL;
    if (row->replaced_by.len && !requests_get_current(txn, row->id, ROW_READ, &current, err))
        return false;
    bool sees = false;
    if (current && !audience_sees(txn, viewer, current->id, &sees, err))
        return false;
    if (current && sees) {
        json_open(data, "successor", '{');
        json_put_string(data, "id", current->id);
        json_put_text(data, "status", status_name(current->status));
        json_put_text(data, "headline", page_headline(current->status));
        json_close(data, '}');
    }
    return true;
}

bool request_context_put(struct exchange *x, struct buf *data, const struct request_view *view,
                         struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct str_list frozen = {0};
    if (!txn_begin_snapshot(x->service->store, &txn, err) || !put_terms(&txn, data, view, err) ||
        !put_session(&txn, x->account, data, view->row, err) ||
        !put_successor(&txn, x->account, data, view->row, err) || !frozen_list(&txn, &frozen, err))
        return false;
    const bool is_frozen = str_list_has(frozen, view->row->agent);
    if (is_frozen || freeze_is_for(x->account)) {
        json_open(data, "asker", '{');
        json_put_bool(data, "frozen", is_frozen);
        json_close(data, '}');
    }
    return txn_commit(&txn, err);
}
