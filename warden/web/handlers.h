/* handlers - what the routes call. Each prefix is a file; routes.h says how they are called. */
#pragma once
#include "warden/web/request_view.h"

bool health_get(struct exchange *x, struct error *err);
bool health_get_readiness(struct exchange *x, struct error *err);

bool executor_api_claim(struct exchange *x, struct error *err);
bool executor_api_offer(struct exchange *x, struct error *err);

bool agent_api_guard(struct exchange *x, struct error *err); /* admits an agent's token alone */
bool agent_api_submit(struct exchange *x, struct error *err);
bool agent_api_fetch(struct exchange *x, struct error *err);
bool agent_api_cancel(struct exchange *x, struct error *err);
bool agent_api_list_tools(struct exchange *x, struct error *err);
/* For handlers: the session that the token is tied to, or that the query names. May be empty. */
bool agent_api_session(struct exchange *x, struct str *out, struct error *err);

bool mcp_guard(struct exchange *x, struct error *err); /* an agent's token, and no foreign page */
bool mcp_post(struct exchange *x, struct error *err);

bool approval_api_list(struct exchange *x, struct error *err);
bool approval_api_show(struct exchange *x, struct error *err);
bool approval_api_approve(struct exchange *x, struct error *err);
bool approval_api_deny(struct exchange *x, struct error *err);

bool slack_guard(struct exchange *x, struct error *err); /* admits what Slack has signed */
bool slack_post_click(struct exchange *x, struct error *err);

bool assets_get(struct exchange *x, struct error *err);

bool signin_form(struct exchange *x, struct error *err);
bool signin_by_password(struct exchange *x, struct error *err);
bool signin_link_form(struct exchange *x, struct error *err);
bool signin_by_link(struct exchange *x, struct error *err);
bool signin_out(struct exchange *x, struct error *err);

bool inbox_show(struct exchange *x, struct error *err);
bool inbox_deny(struct exchange *x, struct error *err);

bool audit_pages_search(struct exchange *x, struct error *err);
bool audit_pages_story(struct exchange *x, struct error *err);
bool audit_api_events(struct exchange *x, struct error *err);
bool audit_api_counts(struct exchange *x, struct error *err);
bool audit_api_story(struct exchange *x, struct error *err);

bool overview_show(struct exchange *x, struct error *err);

bool agent_pages_show(struct exchange *x, struct error *err);
bool agent_pages_freeze(struct exchange *x, struct error *err);
bool agent_pages_unfreeze(struct exchange *x, struct error *err);
bool agent_pages_api_list(struct exchange *x, struct error *err);
bool agent_pages_api_freeze(struct exchange *x, struct error *err);
bool agent_pages_api_unfreeze(struct exchange *x, struct error *err);

bool request_page_show(struct exchange *x, struct error *err);
bool request_page_approve(struct exchange *x, struct error *err);
bool request_page_deny(struct exchange *x, struct error *err);
/* For the handlers above and below: completes the vote from the form, and casts it. */
bool request_page_vote(struct exchange *x, struct vote vote, struct error *err);

bool grant_pages_list(struct exchange *x, struct error *err);
bool grant_pages_give(struct exchange *x, struct error *err);
bool grant_pages_revoke(struct exchange *x, struct error *err);
/* For a request's page: `grant_offer` or, once the query has the terms, `grant_draft`. Neither if
 * no grant is permitted. */
MUST_CHECK bool grant_pages_put_offer(struct exchange *x, struct doc data,
                                      const struct request_view *view, int64_t now,
                                      struct error *err);
