/* web - the warden's HTTP server: pages for people, and the API. It runs on threads of its own. */
#pragma once
#include "warden/runtime/service.h"

struct web;

/* Listens on the setting `listen`. The service must outlive it. */
MUST_CHECK bool web_start(const struct service *service, struct web **out, struct error *err);
void web_stop(struct web *web); /* waits for the requests that are being answered */
DEFINE_CLEANUP(struct web *, web_stop)

/* Refuses the proxies and TLS files that web_start() would, and listens nowhere. */
MUST_CHECK bool web_check_settings(const struct config *config, struct error *err);
