#include "executor/remote/http_request.h"

#include <string.h>

#define CREDENTIAL_BYTES (256 * KIB)

bool http_request_authorize(struct http_request *http, struct error *err)
{
    const struct remote_job *job = http->transfer.job;
    const struct json *auth = json_get(job->run, "auth");
    CLEANUP(buf_wipe) struct buf credential = buf_with_limit(CREDENTIAL_BYTES);
    struct str line;
    return !auth ||
           (secrets_add_header(job->secrets, auth, http->transfer.host, &credential, err) &&
            buf_finish(&credential, &line, err) &&
            curl_util_list_add(&http->headers, line.ptr, err));
}

// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's type
static int on_connected(void *argument, char *peer, char *own, int peer_port, int own_port)
{
    (void)peer, (void)own, (void)peer_port, (void)own_port;
    ((struct http_request *)argument)->connected = true;
    return CURL_PREREQFUNC_OK;
}

bool http_request_prepare(struct http_request *http, const char *method, struct str body,
                          curl_write_callback on_body, void *context, struct error *err)
{
    CURL *curl = http->transfer.curl;
    const bool has_length = body.ptr || str_is_among(str_from(method), "POST PUT PATCH");
    /* Under HTTP/2 libcurl would send a refused request again. */
    const bool taken =
        !curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
        !curl_easy_setopt(curl, CURLOPT_NOBODY, (long)(strcmp(method, "HEAD") == 0)) &&
        (!has_length || (!curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)body.len) &&
                         !curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.ptr ?: ""))) &&
        !curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method) &&
        !curl_easy_setopt(curl, CURLOPT_USERAGENT, "warden/" WARDEN_VERSION) &&
        !curl_easy_setopt(curl, CURLOPT_HTTPHEADER, http->headers) &&
        !curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, on_connected) &&
        !curl_easy_setopt(curl, CURLOPT_PREREQDATA, http) &&
        !curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body) &&
        !curl_easy_setopt(curl, CURLOPT_WRITEDATA, context);
    return taken || fail(err, ERR_INTERNAL, "libcurl refused an option");
}

long http_request_status(const struct http_request *http)
{
    long status = 0;
    if (http->connected)
        curl_easy_getinfo(http->transfer.curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

struct str http_request_header(const struct http_request *http, const char *name)
{
    struct curl_header *header = NULL;
    return curl_easy_header(http->transfer.curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? str_from(header->value)
               : (struct str){0};
}

void http_request_release(struct http_request *http)
{
    transfer_release(&http->transfer);
    for (const struct curl_slist *header = http->headers; header; header = header->next)
        explicit_bzero(header->data, strlen(header->data));
    curl_slist_free_all(http->headers);
}
