/* curl_util - what every use of a libcurl handle has in common.
 *
 * Threads: any.
 */
#pragma once
#include "common/error.h"
#include "common/outbound_proxy.h"

#include <curl/curl.h>

DEFINE_CLEANUP(struct curl_slist *, curl_slist_free_all)
DEFINE_CLEANUP(CURL *, curl_easy_cleanup)

/* curl_easy_init(), with libcurl started once. NULL if there is no memory. */
CURL *curl_util_new(void);
/* No signals, and TLS from 1.2 on. `ca` is a file of certificates to trust in place of the
 * system's, or NULL. With a NULL `proxy` it connects directly. False if libcurl refuses. */
MUST_CHECK bool curl_util_secure(CURL *curl, const char *ca, const struct outbound_proxy *proxy);
/* outbound_proxy_for() the URL's host. */
const struct outbound_proxy *curl_util_proxy_for(const char *url);
/* After a transfer through a proxy has failed: true, with the cause, if the proxy is why. */
bool curl_util_blame_proxy(CURL *curl, CURLcode code, struct error *why);

/* For a setting's URL: https, or http to this machine. The error does not repeat it. */
MUST_CHECK bool curl_util_check_url(const char *setting, struct str url, struct error *err);
MUST_CHECK bool curl_util_list_add(struct curl_slist **list, const char *item, struct error *err);
