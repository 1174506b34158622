#include "common/curl_util.h"

#include <pthread.h>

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

bool curl_util_secure(CURL *curl, const char *ca)
{
    return !curl_easy_setopt(curl, CURLOPT_PROXY, "") &&
           !curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) &&
           !curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
           (!ca || (!curl_easy_setopt(curl, CURLOPT_CAINFO, ca) &&
                    !curl_easy_setopt(curl, CURLOPT_CAPATH, NULL)));
}

bool curl_util_list_add(struct curl_slist **list, const char *item, struct error *err)
{
    struct curl_slist *longer = curl_slist_append(*list, item);
    *list = longer ? longer : *list;
    return longer || fail(err, ERR_RETRY, "out of memory");
}
