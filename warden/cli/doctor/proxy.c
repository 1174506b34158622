/* Whether the outbound proxy answers and takes the login, and the way to other servers. */
#include "common/curl_util.h"
#include "warden/cli/doctor/doctor.h"

enum { PATIENCE_MS = 10000 };

/* Connects, with TLS for https, and sends nothing. */
static CURLcode dial(CURL *curl, const char *url, const char *ca,
                     const struct outbound_proxy *proxy)
{
    if (!curl || curl_easy_setopt(curl, CURLOPT_URL, url) || !curl_util_secure(curl, ca, proxy) ||
        curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L) ||
        curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)PATIENCE_MS))
        return CURLE_OUT_OF_MEMORY;
    return curl_easy_perform(curl);
}

void doctor_examine_url(const char *row, const char *setting, const char *url, const char *ca,
                        struct findings *findings)
{
    const struct outbound_proxy *proxy = curl_util_proxy_for(url);
    CLEANUP(curl_easy_cleanupp) CURL *curl = curl_util_new();
    const CURLcode code = dial(curl, url, ca, proxy);
    struct error why = {0};
    if (code == CURLE_OK)
        findings_add(findings, row, FINDING_HOLDS, "the server of %s takes a connection%s", setting,
                     proxy ? " through the proxy" : "");
    else
        findings_add(findings, row, FINDING_FAILED, "%s: %s", setting,
                     proxy && curl_util_blame_proxy(curl, code, &why) ? why.text
                                                                      : curl_easy_strerror(code));
}

void doctor_examine_proxy(const struct config *config, struct findings *findings)
{
    struct error why = {0};
    if (!outbound_proxy_start(config, &why)) {
        findings_add(findings, "proxy", FINDING_FAILED, "%s", why.text);
        return;
    }
    const struct outbound_proxy *proxy = outbound_proxy();
    if (!proxy)
        return;

    /* No server has this name, so the question leads no further than the proxy. */
    CLEANUP(curl_easy_cleanupp) CURL *curl = curl_util_new();
    const CURLcode code = dial(curl, "http://warden-doctor.invalid:443", NULL, proxy);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_HTTP_CONNECTCODE, &status);
    if (code != CURLE_OK && (status == 0 || status == 401 || status == 407)) {
        findings_add(findings, "proxy", FINDING_FAILED, "%s:%u: %s", proxy->host, proxy->port,
                     curl_util_blame_proxy(curl, code, &why) ? why.text : curl_easy_strerror(code));
        return;
    }
    findings_add(findings, "proxy", FINDING_HOLDS, "%s:%u answers, and asks for no %slogin",
                 proxy->host, proxy->port, proxy->user ? "other " : "");
    if (proxy->resolves_names)
        findings_add(findings, "  names", FINDING_WEAK,
                     "with proxy.resolves_names, only the proxy can keep a job's permitted name "
                     "from leading to a private address. See that it refuses those");
}
