#include "warden/web/routes.h"
#include "common/capabilities.h"
#include "common/job.h"
#include "common/log.h"
#include "common/urlencode.h"
#include "warden/mcp/rpc.h"
#include "warden/oidc/settings.h"
#include "warden/web/auth.h"
#include "warden/web/form.h"
#include "warden/web/page.h"
#include "warden/web/session.h"
#include "warden/web/signin_link.h"

#include <string.h>

#define SMALL_BODY (16 * KIB)
#define TERMS_BODY (128 * KIB) /* a task, however it is escaped */
#define VOTE_BODY (2 * MIB)    /* it may name every file of a change set, to leave it out */

// clang-format off
static const struct route routes[] = {
    {"GET",  "/readyz",                 NULL,                  health_get_readiness,   0},
    {"GET",  "/healthz",                NULL,                  health_get,             0},
    {"POST", JOB_CLAIM_PATH,            NULL,                  executor_api_claim,     JOB_CLAIM_BYTES},
    {"POST", OFFER_PATH,                NULL,                  executor_api_offer,     SMALL_BODY},
    {"POST", "/v1/slack/actions",       slack_guard,           slack_post_click,       256 * KIB},

    {"POST", "/v1/requests",            agent_api_guard,       agent_api_submit,       REQUEST_MAX_BYTES},
    {"GET",  "/v1/requests/*",          agent_api_guard,       agent_api_fetch,        0},
    {"GET",  "/v1/requests/*/output",   agent_api_guard,       agent_api_read,         0},
    {"POST", "/v1/requests/*/cancel",   agent_api_guard,       agent_api_cancel,       SMALL_BODY},
    {"POST", "/v1/requests/*/confirm",  agent_api_guard,       agent_api_confirm,      SMALL_BODY},
    {"POST", "/v1/requests/*/report",   agent_api_guard,       agent_api_report,       REQUEST_MAX_BYTES},
    {"GET",  "/v1/tools",               agent_api_guard,       agent_api_list_tools,   0},
    {"POST", "/mcp",                    mcp_guard,             mcp_post,               RPC_MAX_BYTES},

    {"POST", "/v1/sessions",            starter_guard,         session_api_start,      TERMS_BODY},
    {"POST", "/v1/sessions/*/task",     starter_guard,         session_api_add_task,   TERMS_BODY},
    {"POST", "/v1/sessions/*/end",      starter_guard,         session_api_end,        SMALL_BODY},
    {"GET",  "/v1/cells/*",             cell_api_guard,        cell_api_terms,         0},
    {"POST", "/v1/cells/*/start",       cell_api_guard,        cell_api_start,         TERMS_BODY},
    {"POST", "/v1/cells/*/end",         cell_api_guard,        cell_api_end,           SMALL_BODY},
    {"POST", "/v1/cells/*/requests",    cell_api_guard,        cell_api_submit,        RESULT_MAX_BYTES},
    {"GET",  "/v1/cells/*/requests",    cell_api_guard,        cell_api_fetch,         0},

    {"GET",  "/v1/approvals",           auth_api_guard,        approval_api_list,      0},
    {"GET",  "/v1/approvals/*",         auth_api_guard,        approval_api_show,      0},
    {"POST", "/v1/approvals/*/approve", auth_api_guard,        approval_api_vote,      VOTE_BODY},
    {"POST", "/v1/approvals/*/deny",    auth_api_guard,        approval_api_vote,      VOTE_BODY},
    {"POST", "/v1/approvals/*/undo",    auth_api_guard,        approval_api_undo,      SMALL_BODY},
    {"GET",  "/v1/agents",              auth_api_guard,        agent_pages_api_list,   0},
    {"POST", "/v1/agents/*/freeze",     auth_api_guard,        agent_pages_api_freeze, SMALL_BODY},
    {"POST", "/v1/agents/*/unfreeze",   auth_api_guard,        agent_pages_api_freeze, SMALL_BODY},
    {"GET",  "/v1/audit/events",        auth_api_guard,        audit_api_events,       0},
    {"GET",  "/v1/audit/counts",        auth_api_guard,        audit_api_counts,       0},
    {"GET",  "/v1/audit/requests",      auth_api_guard,        audit_api_requests,     0},
    {"GET",  "/v1/audit/requests/*",    auth_api_guard,        audit_api_story,        0},

    {"GET",  "/assets/*",               NULL,                  assets_get,             0},
    {"GET",  "/signin",                 NULL,                  signin_form,            0},
    {"POST", "/signin",                 session_visitor_guard, signin_by_password,     SMALL_BODY},
    {"GET",  SIGNIN_LINK_PATH,          NULL,                  signin_link_form,       0},
    {"POST", SIGNIN_LINK_PATH,          session_visitor_guard, signin_by_link,         SMALL_BODY},
    {"GET",  OIDC_START_PATH,           NULL,                  signin_oidc_start,      0},
    {"GET",  OIDC_CALLBACK_PATH,        NULL,                  signin_oidc_return,     0},
    {"POST", "/signout",                session_guard,         signin_out,             SMALL_BODY},

    {"GET",  "/",                       session_guard,         inbox_show,             0},
    {"POST", "/deny",                   session_guard,         inbox_deny,             SMALL_BODY},
    {"GET",  "/denied",                 session_guard,         inbox_show_denied,      0},
    {"GET",  "/overview",               session_guard,         overview_show,          0},
    {"GET",  "/agents",                 session_guard,         agent_pages_show,       0},
    {"GET",  "/agents/*/freeze",        session_guard,         agent_pages_offer_freeze, 0},
    {"POST", "/agents/*/freeze",        session_guard,         agent_pages_freeze,     SMALL_BODY},
    {"POST", "/agents/*/unfreeze",      session_guard,         agent_pages_freeze,     SMALL_BODY},
    {"GET",  "/requests/*",             session_guard,         request_page_show,      0},
    {"POST", "/requests/*/approve",     session_guard,         request_page_vote,      VOTE_BODY},
    {"POST", "/requests/*/deny",        session_guard,         request_page_vote,      VOTE_BODY},
    {"POST", "/requests/*/grant",       session_guard,         request_page_vote,      VOTE_BODY},
    {"POST", "/requests/*/change",      session_guard,         request_page_vote,      VOTE_BODY},
    {"POST", "/requests/*/review",      session_guard,         request_page_show,      VOTE_BODY},
    {"GET",  "/requests/*/undo",        session_guard,         request_page_offer_undo, 0},
    {"POST", "/requests/*/undo",        session_guard,         request_page_undo,      SMALL_BODY},
    {"GET",  "/audit",                  session_guard,         audit_pages_search,     0},
    {"GET",  "/audit/*",                session_guard,         audit_story_of_request, 0},
    {"GET",  "/sessions",               session_guard,         audit_story_of_session, 0},
    {"GET",  "/grants",                 session_guard,         grant_pages_list,       0},
    {"POST", "/grants/*/revoke",        session_guard,         grant_pages_revoke,     SMALL_BODY},
};
// clang-format on

static bool path_matches(const char *pattern, struct str path, struct str *path_arg)
{
    struct str before = {0}, after = {0};
    *path_arg = (struct str){0};
    if (!str_cut(str_from(pattern), '*', &before, &after))
        return str_is(path, pattern);
    if (path.len <= before.len + after.len || !str_starts(path, before) || !str_ends(path, after))
        return false;
    *path_arg = str_slice(path, before.len, path.len - after.len);
    return !str_has(*path_arg, '/');
}

bool routes_refuse(struct exchange *x, unsigned status, const char *text)
{
    struct error err = {0};
    const bool is_api =
        str_starts(x->path, STR("/v1/")) || str_is_among(x->path, "/healthz /readyz /mcp");
    return (!is_api &&
            page_message(x, status, MHD_get_reason_phrase_for(status), text, STR(""), &err)) ||
           exchange_json_error(x, status, text);
}

static void report_failure(struct exchange *x, const struct error *err)
{
    x->reply.header_count = 0;
    if (err->kind == ERR_INVALID) {
        routes_refuse(x, MHD_HTTP_BAD_REQUEST, err->text);
        return;
    }
    const bool is_agents = str_starts(x->path, STR("/v1/requests/"));
    const bool is_rows =
        str_starts(x->path, STR("/requests/")) || str_starts(x->path, STR("/v1/approvals/"));
    LOG_ABOUT(.id = is_rows ? x->path_arg : STR(""),
              .request_id = is_agents ? x->path_arg : STR(""));
    log_error("%s %.*s: %s", x->method, STR_ARG(x->path), err->text);
    routes_refuse(x, MHD_HTTP_SERVICE_UNAVAILABLE,
                  "The warden cannot answer now; its log says why. Try again.");
}

const struct route *routes_find(struct exchange *x)
{
    const char *method = strcmp(x->method, "HEAD") == 0 ? "GET" : x->method;
    CLEANUP(buf_release) struct buf others = buf_with_limit(KIB);
    struct error err = {0};
    for (const struct route *route = routes; route < routes + ARRAY_LEN(routes); route++) {
        struct str path_arg = {0};
        if (!path_matches(route->path, x->path, &path_arg))
            continue;
        if (strcmp(route->method, method) != 0) {
            buf_printf(&others, "%s%s", others.len ? ", " : "", route->method);
            continue;
        }
        if (url_decode(&x->arena, path_arg, URL_PATH, &x->path_arg, &err))
            return route;
        report_failure(x, &err);
        return NULL;
    }

    if (others.len == 0)
        routes_refuse(x, MHD_HTTP_NOT_FOUND, "There is nothing at this address.");
    else if (exchange_add_header(x, "Allow", &err, "%s", others.ptr))
        routes_refuse(x, MHD_HTTP_METHOD_NOT_ALLOWED, "This address does not take that method.");
    else
        report_failure(x, &err);
    return NULL;
}

bool routes_is_agents(const struct route *route)
{
    return route->guard == agent_api_guard || route->guard == mcp_guard;
}

bool routes_is_quick(const struct route *route)
{
    static handler_fn *const quick[] = {health_get,     agent_api_submit, agent_api_fetch,
                                        agent_api_read, agent_api_cancel, mcp_post};
    for (size_t i = 0; i < ARRAY_LEN(quick); i++)
        if (route->handler == quick[i])
            return true;
    return false;
}

void routes_run(handler_fn *step, struct exchange *x)
{
    struct error err = {0};
    if (!step(x, &err))
        report_failure(x, &err);
}

void routes_answer(const struct route *route, struct exchange *x)
{
    if (route->guard && !routes_is_agents(route))
        routes_run(route->guard, x);
    const bool is_form = strcmp(route->method, "POST") == 0 &&
                         (route->guard == session_guard || route->guard == session_visitor_guard);
    struct error err = {0};
    if (!x->reply.status &&
        !(is_form ? form_answer(x, route->handler, &err) : route->handler(x, &err)))
        report_failure(x, &err);
    if (is_form)
        routes_run(session_keep_note, x);
}
