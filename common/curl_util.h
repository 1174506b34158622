/* curl_util - what every use of a libcurl handle has in common.
 *
 * Threads: any.
 */
#pragma once
#include "common/error.h"

#include <curl/curl.h>

DEFINE_CLEANUP(struct curl_slist *, curl_slist_free_all)

/* curl_easy_init(), with libcurl started once. NULL if there is no memory. */
CURL *curl_util_new(void);
/* No proxy, no signals, and TLS from 1.2 on. `ca` is a file of certificates to trust in place of
 * the system's, or NULL. False if libcurl refuses. */
MUST_CHECK bool curl_util_secure(CURL *curl, const char *ca);
MUST_CHECK bool curl_util_list_add(struct curl_slist **list, const char *item, struct error *err);
