/* handlers - what the routes call. Each prefix is a file. */
#pragma once
#include "warden/web/request_view.h"

handler_fn agent_api_guard; /* admits an agent's token alone */
handler_fn starter_guard;   /* a start token */
handler_fn cell_api_guard;  /* the same, for the cell that the path names */
handler_fn mcp_guard;       /* an agent's token, and no foreign page */
handler_fn slack_guard;     /* what Slack has signed */

handler_fn health_get, health_get_readiness;
handler_fn executor_api_claim, executor_api_offer;
handler_fn agent_api_submit, agent_api_fetch, agent_api_read, agent_api_cancel, agent_api_confirm;
handler_fn agent_api_list_tools, agent_api_report;
handler_fn session_api_start, session_api_add_task, session_api_end;
handler_fn cell_api_terms, cell_api_start, cell_api_end, cell_api_submit, cell_api_fetch;
handler_fn mcp_post;
handler_fn approval_api_list, approval_api_show, approval_api_vote, approval_api_undo;
handler_fn audit_api_requests, audit_api_events, audit_api_counts, audit_api_story;
handler_fn slack_post_click;

handler_fn assets_get;
handler_fn signin_form, signin_by_password, signin_link_form, signin_by_link, signin_out;
handler_fn signin_oidc_start, signin_oidc_return;
handler_fn inbox_show, inbox_deny, inbox_show_denied;
handler_fn request_page_show, request_page_vote, request_page_offer_undo, request_page_undo;
handler_fn agent_pages_show, agent_pages_offer_freeze, agent_pages_freeze;
handler_fn agent_pages_api_list, agent_pages_api_freeze;
handler_fn audit_pages_search;
handler_fn audit_story_of_request, audit_story_of_session;
handler_fn grant_pages_list, grant_pages_revoke;
handler_fn overview_show;

/* Refuses a form from a browser that is no longer signed in. `next` is the form's page. */
MUST_CHECK bool signin_ask_again(struct exchange *x, struct str next, struct error *err);
/* For next_up.html: the most urgent request that is the account's to decide, if there is one. */
MUST_CHECK bool inbox_put_next(struct txn *txn, const struct account *account, struct doc data,
                               struct error *err);
/* A request's page, with the form for a change as it was sent and what is wrong with it. */
MUST_CHECK bool request_page_show_edit(struct exchange *x, const char *problem, struct error *err);
/* Checks the bearer's token. If that fails, a refusal replaces the reply. */
handler_fn agent_api_check;
/* Replies to a call that was not done, or fails as it has. */
MUST_CHECK bool agent_api_refuse(struct exchange *x, const struct agent_call *call,
                                 struct error *err);
/* The session that the token is tied to, or that the query names. May be empty. */
MUST_CHECK bool agent_api_session(struct exchange *x, struct str *out, struct error *err);
/* For a request's page: `grant_offer` or, once the query has the terms, `grant_draft`. Neither if
 * no grant is permitted. */
MUST_CHECK bool grant_pages_put_offer(struct exchange *x, struct doc data,
                                      const struct request_view *view, int64_t now,
                                      struct error *err);
/* From a query or a form. */
MUST_CHECK bool grant_pages_read_terms(struct exchange *x, struct str fields,
                                       struct grant_terms *out, struct error *err);
