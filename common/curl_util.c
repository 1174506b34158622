#include "common/curl_util.h"

#include <pthread.h>

DEFINE_CLEANUP(CURLU *, curl_url_cleanup)
DEFINE_CLEANUP(char *, curl_free)

static void start_curl(void)
{
    REQUIRE(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
}

CURL *curl_util_new(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);
    return curl_easy_init();
}

/* Setting both keeps libcurl from reading the proxy variables. */
static bool set_proxy(CURL *curl, const struct outbound_proxy *proxy)
{
    return !curl_easy_setopt(curl, CURLOPT_PROXY, proxy ? proxy->host : "") &&
           !curl_easy_setopt(curl, CURLOPT_NOPROXY, "") &&
           (!proxy || (!curl_easy_setopt(curl, CURLOPT_PROXYPORT, (long)proxy->port) &&
                       !curl_easy_setopt(curl, CURLOPT_PROXYUSERNAME, proxy->user) &&
                       !curl_easy_setopt(curl, CURLOPT_PROXYPASSWORD, proxy->password) &&
                       !curl_easy_setopt(curl, CURLOPT_HTTPPROXYTUNNEL, 1L) &&
                       !curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L)));
}

bool curl_util_secure(CURL *curl, const char *ca, const struct outbound_proxy *proxy)
{
    return set_proxy(curl, proxy) && !curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) &&
           !curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
           (!ca || (!curl_easy_setopt(curl, CURLOPT_CAINFO, ca) &&
                    !curl_easy_setopt(curl, CURLOPT_CAPATH, NULL)));
}

/* NULL if the URL is malformed. */
static char *host_of(const char *url)
{
    CLEANUP(curl_url_cleanupp) CURLU *parsed = curl_url();
    char *host = NULL;
    return parsed && !curl_url_set(parsed, CURLUPART_URL, url, 0) &&
                   !curl_url_get(parsed, CURLUPART_HOST, &host, 0)
               ? host
               : NULL;
}

const struct outbound_proxy *curl_util_proxy_for(const char *url)
{
    CLEANUP(curl_freep) char *host = outbound_proxy() ? host_of(url) : NULL;
    return outbound_proxy_for(str_from(host));
}

/* A connection that is used again has had no CONNECT in this transfer. */
static bool has_connected(CURL *curl)
{
    curl_off_t ready_us = 0;
    return !curl_easy_getinfo(curl, CURLINFO_PRETRANSFER_TIME_T, &ready_us) && ready_us > 0;
}

bool curl_util_blame_proxy(CURL *curl, CURLcode code, struct error *why)
{
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_HTTP_CONNECTCODE, &status);
    if (status == 401 || status == 407)
        error_set(why, ERR_RETRY, "the outbound proxy wants another login (HTTP %ld)", status);
    else if (status >= 300)
        error_set(why, ERR_RETRY, "the outbound proxy %s (HTTP %ld)",
                  status >= 500 ? "could not connect" : "refused the connection", status);
    else if (!status && code != CURLE_ABORTED_BY_CALLBACK && !has_connected(curl))
        error_set(why, ERR_RETRY, "the outbound proxy did not answer (%s)",
                  curl_easy_strerror(code));
    else
        return false;
    return true;
}

bool curl_util_check_url(const char *setting, struct str url, struct error *err)
{
    const bool secure = str_starts(url, STR("https://"));
    CLEANUP(curl_freep)
    char *host = secure || str_starts(url, STR("http://")) ? host_of(url.ptr) : NULL;
    if (!host)
        return fail(err, ERR_INVALID, "%s has to be a URL that starts with https://", setting);
    return secure || str_is_among(str_from(host), "127.0.0.1 [::1] localhost") ||
           fail(err, ERR_INVALID, "%s has to use https, unless it is on this machine", setting);
}

bool curl_util_list_add(struct curl_slist **list, const char *item, struct error *err)
{
    struct curl_slist *longer = curl_slist_append(*list, item);
    *list = longer ? longer : *list;
    return longer || fail(err, ERR_RETRY, "out of memory");
}
