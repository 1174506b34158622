/* A request's page. */
#include "common/clock.h"
#include "warden/policy/sources/origin.h"
#include "warden/present/describe.h"
#include "warden/store/frozen_agents.h"
#include "warden/store/teams.h"
#include "warden/web/edit_form.h"
#include "warden/web/handlers.h"
#include "warden/web/page.h"
#include "warden/web/request_changes.h"
#include "warden/web/request_output.h"
#include "warden/web/session.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { NAMES_SHOWN = 6, STEPS_UNFOLDED = 3, STEPS_SHOWN = 20 };
enum { COLUMN_BYTES = 10 }; /* what fits beside other facts, as a limit does */

static void put_term(struct doc data, const struct quorum *quorum, const struct quorum_line *line,
                     const struct account *accounts, size_t account_count)
{
    const int64_t missing = MAX(line->need.count - (int64_t)line->approvers.count, 0);
    CLEANUP(buf_release) struct buf names = buf_with_limit(4 * KIB);
    int64_t could = 0;
    for (size_t i = 0; i < account_count; i++)
        if (quorum_counts_for(quorum, &line->need, &accounts[i], true) &&
            !(missing && str_list_has(line->approvers, accounts[i].name)) && ++could <= NAMES_SHOWN)
            buf_printf(&names, "%s%.*s", could > 1 ? ", " : "", STR_ARG(accounts[i].name));

    const struct doc term = doc_object(data, NULL);
    request_view_put_need(term, line);
    doc_bool(term, "too_few", could < missing);
    if (could > NAMES_SHOWN)
        doc_int(term, "many", could);
    else
        doc_string(term, "could", (struct str){names.ptr, names.len});
}

static bool put_terms(struct txn *txn, struct doc data, const struct request_view *view,
                      struct error *err)
{
    struct account *accounts = NULL;
    size_t count = 0;
    if (view->row->status == STATUS_PENDING && !accounts_list(txn, &accounts, &count, err))
        return false;
    const struct doc terms = doc_array(data, "terms");
    for (size_t i = 0; i < view->quorum.count; i++)
        put_term(terms, &view->quorum, &view->quorum.lines[i], accounts, count);
    return true;
}

static bool put_steps(struct doc data, const char *key, struct request_list steps, size_t from,
                      size_t to, struct error *err)
{
    const struct doc list = doc_array(data, key);
    for (size_t i = from; i < MIN(to, steps.count); i++) {
        const struct doc item = doc_object(list, NULL);
        if (!request_view_put_list_item(item, &steps.items[i], err))
            return false;
        doc_text(item, "headline", page_headline(steps.items[i].status));
        page_put_time(item, "asked", steps.items[i].created_at);
    }
    return true;
}

static bool put_session(struct txn *txn, const struct account *viewer, struct doc data,
                        const struct request_row *row, struct error *err)
{
    struct request_list steps = {0};
    if (row->session_id.len == 0)
        return true;
    if (!request_list_before(txn, viewer, row, STEPS_SHOWN + 1, &steps, err))
        return false;
    const struct doc session = doc_object(data, "session");
    doc_bool(session, "has_steps", steps.count > 0);
    doc_int(session, "folded", MAX((int64_t)MIN(steps.count, STEPS_SHOWN) - STEPS_UNFOLDED, 0));
    doc_bool(session, "goes_on", steps.count > STEPS_SHOWN);
    if (!put_steps(session, "latest", steps, 0, STEPS_UNFOLDED, err) ||
        !put_steps(session, "older", steps, STEPS_UNFOLDED, STEPS_SHOWN, err))
        return false;
    return true;
}

static bool put_successor(struct txn *txn, const struct account *viewer, struct doc data,
                          const struct request_row *row, struct error *err)
{
    struct request_row *current = NULL;
    if (row->replaced_by.len && !requests_get_current(txn, row->id, ROW_READ, &current, err))
        return false;
    bool sees = false;
    if (current && !visibility_check(txn, viewer, current->id, &sees, err))
        return false;
    if (current && sees) {
        const struct doc successor = doc_object(data, "successor");
        doc_string(successor, "id", current->id);
        doc_text(successor, "status", status_name(current->status));
        doc_text(successor, "headline", page_headline(current->status));
    }
    return true;
}

/* For somebody who has decided it: that, and what they could decide next. */
static bool put_decided(struct txn *txn, const struct account *account, struct doc data,
                        const struct request_view *view, struct error *err)
{
    const struct request_row *row = view->row;
    bool approved = false, denied = false;
    if (!approval_stands(txn, row, account->name, true, &approved, err) ||
        !approval_stands(txn, row, account->name, false, &denied, err))
        return false;
    const bool made = str_equal(view->made_by.account, account->name);
    if (denied)
        doc_text(data, "decided",
                 view->ended_by.amended.len ? "You changed this." : "You denied this.");
    else if (approved && row->status == STATUS_PENDING && view->quorum.missing > 0)
        doc_printf(data, "decided", "You approved this. It needs %" PRId64 " more.",
                   view->quorum.missing);
    else if (approved)
        doc_text(data, "decided", "You approved this.");
    else if (made)
        doc_printf(data, "decided", "Your change was made.%s",
                   row->status == STATUS_PENDING ? " You have not approved it yet." : "");
    return !(approved || denied || made) || inbox_put_next(txn, account, data, err);
}

/* What the page shows around the request itself. */
static bool put_context(struct exchange *x, struct doc data, const struct request_view *view,
                        struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct str_list frozen = {0};
    struct str team = {0};
    if (!txn_begin_snapshot(x->service->store, &txn, err) || !put_terms(&txn, data, view, err) ||
        !put_session(&txn, x->account, data, view->row, err) ||
        !put_successor(&txn, x->account, data, view->row, err) ||
        !put_decided(&txn, x->account, data, view, err) || !frozen_list(&txn, &frozen, err) ||
        !teams_get(&txn, view->row->agent, &team, err))
        return false;
    const bool is_frozen = str_list_has(frozen, view->row->agent);
    doc_optional(data, "team", team);
    if (team.len && accounts_is_member(x->account, team))
        doc_bool(data, "in_team", true);
    if (is_frozen ? visibility_sees_team(x->account, team) : accounts_may_manage(x->account, team))
        doc_bool(doc_object(data, "asker"), "frozen", is_frozen);
    return txn_commit(&txn, err);
}

static void put_sightings(struct doc data, const char *key, const struct json *sightings)
{
    const struct doc list = doc_array(data, key);
    JSON_EACH (seen, sightings) {
        const struct str source = json_get_string(seen, "source");
        const struct doc item = doc_object(list, NULL);
        JSON_EACH (member, seen)
            doc_string(item, member->key.ptr, member->text);
        doc_bool(item, "in_task", str_is(source, "task"));
        doc_bool(item, "in_approved", str_is(source, "approved"));
        doc_bool(item, "in_trusted", json_get(seen, "field") && !str_is(source, "approved"));
        doc_bool(item, "in_none", source.len == 0);
    }
}

static bool put_origin(struct exchange *x, struct doc data, const struct request_row *row,
                       struct error *err)
{
    const struct json *told = NULL;
    if (!origin_parse(&x->arena, row->origin, &told, err))
        return false;
    doc_optional(data, "task", json_get_string(told, "task"));
    doc_bool(data, "has_origin", json_get(told, "origin") || json_get(told, "sources"));
    put_sightings(data, "origin", json_get(told, "origin"));
    put_sightings(data, "sources", json_get(told, "sources"));
    return true;
}

static void put_facts(struct doc data, const char *key, struct facts facts)
{
    const struct doc list = doc_array(data, key);
    for (const struct fact *fact = facts.items; fact < facts.items + facts.count; fact++) {
        const struct doc item = doc_object(list, NULL);
        doc_string(item, "label", fact->label);
        doc_string(item, "text", fact->text);
        doc_string(item, "remark", fact->remark);
        doc_bool(item, "keeps_lines", fact->lines);
        doc_bool(item, "wide", fact->lines || fact->text.len > COLUMN_BYTES);
    }
}

static bool put_description(struct exchange *x, struct doc data, const struct json *action,
                            struct error *err)
{
    struct description description = {0};
    if (!describe_action(&x->arena, action, &description, err))
        return false;
    doc_bool(data, "runs", json_get(action, "run") != NULL);
    doc_bool(data, "is_job", json_get(action, "sandbox") != NULL);
    doc_bool(data, "has_parameters", description.parameters.count > 0);
    put_facts(data, "run_facts", description.run);
    put_facts(data, "parameter_facts", description.parameters);
    put_facts(data, "sandbox_facts", description.sandbox);
    return true;
}

static bool put_choices(struct exchange *x, struct doc data, const struct request_view *view,
                        const char *edit_problem, int64_t now, struct error *err)
{
    struct error why = {0};
    struct str page = {0}, note = {0};
    if (!arena_printf(&x->arena, &page, err, "/requests/%.*s", STR_ARG(view->row->id)) ||
        !session_typed_note(x, page, &note, err))
        return false;
    const struct doc waiting = doc_object(data, "waiting");
    doc_string(waiting, "note", note);
    page_put_time_left(waiting, "left", view->row->due_at, now);
    doc_bool(waiting, "may_deny",
             quorum_may_decide(&view->quorum, x->account, CHANNEL_WEB, false, &why));
    const bool may_approve = quorum_may_decide(&view->quorum, x->account, CHANNEL_WEB, true, &why);
    const bool may_change = may_approve && amend_is_possible(view->action);
    doc_bool(waiting, "may_approve", may_approve && !view->denial.len);
    doc_bool(waiting, "may_change", may_change);
    if (edit_problem && may_change) {
        doc_text(data, "edit_problem", edit_problem);
        if (!edit_form_put(x, data, view->action, err))
            return false;
    }
    doc_text(waiting, "why_not", why.text);
    /* So that its buttons go when its time is up, with no script too. */
    return exchange_add_header(x, "Refresh", err, "%" PRId64 "; url=%s",
                               MIN(view->row->due_at - now, 7 * DAY_MS) / SECOND_MS + 1, page.ptr);
}

static bool put_signin_wish(struct exchange *x, struct doc data, const struct request_view *view,
                            int64_t now, struct error *err)
{
    int64_t at = 0;
    if (x->sso_name.len || !quorum_wants_signin(&view->quorum, x->account, 0))
        return true;
    if (!session_signed_in_at(x, &at, err))
        return false;
    doc_bool(data, "wants_signin",
             quorum_wants_signin(&view->quorum, x->account, quorum_signin_age(at, now)));
    return true;
}

/* With `edit_problem`, which may be empty, it has the form for a change. */
static bool show(struct exchange *x, const char *edit_problem, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct request_view view = {0};
    if (!request_view_load(x, &txn, &view, err))
        return false;
    const struct request_row *row = view.row;
    if (!row)
        return page_message(x, MHD_HTTP_NOT_FOUND, "Not found", REQUEST_VIEW_NOT_FOUND, STR(""),
                            err);

    const bool is_late = row->status == STATUS_PENDING && txn.now >= row->due_at;
    const bool waits = row->status == STATUS_PENDING && !is_late;
    const enum status status = is_late ? STATUS_EXPIRED : row->status;
    CLEANUP(doc_release)
    struct doc data =
        page_begin(x, view.ended_by.amended.len ? "Changed by a person" : page_headline(status));
    request_view_put(data, &view);
    doc_text(data, "status", status_name(status));
    request_output_put_preview(data, view.preview);
    if (!put_description(x, data, view.action, err) || !put_origin(x, data, row, err) ||
        !put_context(x, data, &view, err) ||
        (!edit_problem && !view.denial.len &&
         !grant_pages_put_offer(x, data, &view, txn.now, err)) ||
        !put_signin_wish(x, data, &view, txn.now, err) || !request_changes_put(x, data, &view, err))
        return false;
    doc_string(data, "preview_digest", json_get_string(view.preview, "digest"));
    doc_string(data, "changes_digest", json_get_string(view.changes, "digest"));
    doc_bool(data, "was_pruned", row->digest.len && !row->action.len);
    doc_bool(data, "has_new_terms", view.new_terms.count > 0);
    doc_bool(data, "was_erased", row->is_erased);
    doc_bool(data, "was_asked", view.quorum.count > 0 && !row->undoes.len);
    doc_bool(data, "was_decided", row->decided_by.count > 0);
    if (row->decided_by.count && row->prompt.len == 0 && !row->undoes.len)
        doc_text(data, "unprompted",
                 row->status == STATUS_REJECTED ? "by denying the same action just before"
                                                : "through a grant");
    doc_bool(data, "has_claims",
             view.request.justification.len || view.request.source_log_line.len);
    page_put_time(data, "asked", row->created_at);
    page_put_time(data, "changed", row->changed_at);
    if (status_is_final(row->status) && view.result)
        request_output_put_result(data, view.result);
    if (waits ? !put_choices(x, data, &view, edit_problem, txn.now, err)
              : !status_is_final(row->status) &&
                    !exchange_add_header(x, "Refresh", err, "2; url=/requests/%.*s",
                                         STR_ARG(row->id)))
        return false;
    return page_send(x, edit_problem && *edit_problem ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_OK,
                     "request", data, err);
}

bool request_page_show(struct exchange *x, struct error *err)
{
    struct str edit = {0}, signin = {0};
    if (!exchange_form(x, "edit", &edit, err) || !exchange_form(x, "signin", &signin, err))
        return false;
    if (signin.len &&
        exchange_verb_is(x, "review")) /* by way of the form, so that its note is kept */
        return arena_printf(&x->arena, &signin, err, "/signin?again=1&next=%.*s",
                            STR_ARG(str_slice(x->path, 0, x->path.len - strlen("/review")))) &&
               exchange_redirect(x, signin, err);
    return show(x, edit.len ? "" : NULL, err);
}

bool request_page_show_edit(struct exchange *x, const char *problem, struct error *err)
{
    return show(x, problem, err);
}
