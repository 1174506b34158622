/* http - one request, and the redirects that its tool follows. */
#include "common/remote.h"
#include "common/text.h"
#include "executor/remote/transfer.h"
#include "executor/watch.h"

#include <sodium.h>
#include <string.h>

#define BODY_BYTES (4 * MIB)
#define CREDENTIAL_BYTES (256 * KIB)
enum { REDIRECTS_MAX = 5 };

/* What lasts from one hop to the next. */
struct request {
    struct remote_job *job;
    struct str method, url, body; /* the zeroed str for no body */
    int redirects;
    struct str origin; /* of the first hop */
    bool has_left;     /* that origin, so the credential and the tool's headers stay behind */
    bool was_secure;
};

struct hop {
    struct request *request;
    struct transfer transfer;
    struct curl_slist *headers;
    bool connected;
};

static void hop_release(struct hop *hop)
{
    transfer_release(&hop->transfer);
    for (const struct curl_slist *header = hop->headers; header; header = header->next)
        sodium_memzero(header->data, strlen(header->data));
    curl_slist_free_all(hop->headers);
}

static bool check_http(const struct json *run, struct error *err)
{
    const struct str url = json_get_string(run, "url");
    const struct json *headers = json_get(run, "headers");
    if (!str_is_among(json_get_string(run, "method"), REMOTE_METHODS) || !url.len ||
        text_has_control(url) || (headers && headers->type != JSON_OBJECT))
        return fail(err, ERR_INVALID, "an http action needs a well-formed method, url and headers");
    JSON_EACH (header, headers)
        if (!remote_check_header(header->key, header->text, err))
            return false;
    return true;
}

static bool add_header(struct hop *hop, const char *name, struct str value, struct error *err)
{
    struct str line;
    /* To libcurl "Name:" removes a header, and "Name;" is an empty one. */
    value = str_trim(value);
    return arena_printf(hop->request->job->arena, &line, err, "%s%s%.*s", name,
                        value.len ? ": " : ";", STR_ARG(value)) &&
           easy_list_add(&hop->headers, line.ptr, err);
}

static bool add_headers(struct hop *hop, struct error *err)
{
    const struct request *request = hop->request;
    const struct remote_job *job = request->job;
    const struct json *own = request->has_left ? NULL : json_get(job->run, "headers");
    const struct json *auth = request->has_left ? NULL : json_get(job->run, "auth");
    bool has_type = false;
    JSON_EACH (header, own) {
        has_type = has_type || str_is_caseless(header->key, "Content-Type");
        if (!add_header(hop, header->key.ptr, header->text, err))
            return false;
    }
    const char *type = request->body.ptr ? "Content-Type: application/json" : "Content-Type:";
    if (!add_header(hop, "Idempotency-Key", job->key, err) ||
        !easy_list_add(&hop->headers, "Expect:", err) ||
        !(has_type || easy_list_add(&hop->headers, type, err)))
        return false;

    CLEANUP(buf_wipe) struct buf credential = buf_with_limit(CREDENTIAL_BYTES);
    struct str line;
    return !auth ||
           (secrets_add_header(job->secrets, auth, hop->transfer.host, &credential, err) &&
            buf_finish(&credential, &line, err) && easy_list_add(&hop->headers, line.ptr, err));
}

/* Of the final answer, or 0 while there is none. */
static long status_of(const struct hop *hop)
{
    long status = 0;
    curl_easy_getinfo(hop->transfer.curl, CURLINFO_RESPONSE_CODE, &status);
    return status < 200 ? 0 : status;
}

/* Whether the answer sends us on, and the tool goes along. */
static bool goes_on(const struct hop *hop)
{
    const long status = status_of(hop);
    struct curl_header *location = NULL;
    return json_get_bool(hop->request->job->run, "follow_redirects") &&
           ((status >= 301 && status <= 303) || status == 307 || status == 308) &&
           curl_easy_header(hop->transfer.curl, "Location", 0, CURLH_HEADER, -1, &location) ==
               CURLHE_OK;
}

// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's type
static size_t on_body(char *bytes, size_t size, size_t count, void *argument)
{
    const struct hop *hop = argument;
    struct report *report = hop->request->job->report;
    if (!goes_on(hop))
        capture_add(&report->streams[0], (struct str){bytes, size * count});
    if (!watch_is_endless(report))
        return size * count;
    report->limit = LIMIT_OUTPUT;
    return 0;
}

// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's type
static int on_connected(void *argument, char *peer, char *own, int peer_port, int own_port)
{
    (void)peer, (void)own, (void)peer_port, (void)own_port;
    ((struct hop *)argument)->connected = true;
    return CURL_PREREQFUNC_OK;
}

static bool set_options(struct hop *hop)
{
    CURL *curl = hop->transfer.curl;
    const struct str method = hop->request->method, body = hop->request->body;
    const bool has_length = body.ptr || str_is_among(method, "POST PUT PATCH");
    /* Under HTTP/2 libcurl would send a refused request again. */
    return !curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           !curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L) &&
           !curl_easy_setopt(curl, CURLOPT_NOBODY, (long)str_is(method, "HEAD")) &&
           (!has_length || (!curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)body.len) &&
                            !curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.ptr ?: ""))) &&
           !curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method.ptr) &&
           !curl_easy_setopt(curl, CURLOPT_USERAGENT, "warden/" WARDEN_VERSION) &&
           !curl_easy_setopt(curl, CURLOPT_HTTPHEADER, hop->headers) &&
           !curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, on_connected) &&
           !curl_easy_setopt(curl, CURLOPT_PREREQDATA, hop) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEDATA, hop);
}

static bool prepare(struct hop *hop, struct error *err)
{
    struct request *request = hop->request;
    struct transfer *transfer = &hop->transfer;
    struct str origin;
    if (!transfer_begin(transfer, request->job, request->url.ptr,
                        request->was_secure ? "https" : "https http", err) ||
        !arena_printf(request->job->arena, &origin, err, "%s://%s:%u", transfer->scheme.ptr,
                      transfer->host.ptr, transfer->port))
        return false;
    if (request->redirects == 0)
        request->origin = origin;
    request->has_left = request->has_left || !str_equal(origin, request->origin);
    request->was_secure = str_is(transfer->scheme, "https");
    return add_headers(hop, err) &&
           (set_options(hop) || fail(err, ERR_INTERNAL, "libcurl refused an option"));
}

/* Makes a sentence of the phrase in `err`, that says how far the request got. */
static bool explain(const struct hop *hop, struct error *err)
{
    const struct report *report = hop->request->job->report;
    const long status = hop->connected ? status_of(hop) : 0;
    if (status)
        return fail(err, err->kind,
                    "The server answered with status %ld, but the answer is not whole: %s.", status,
                    report->limit == LIMIT_OUTPUT ? "it went far beyond the output limit"
                                                  : err->text);
    if (hop->request->redirects > 0)
        return fail(
            err, err->kind, "The request was received and answered with a redirect, which %s: %s.",
            hop->connected ? "may have been received too, but got no answer" : "was not followed",
            err->text);
    if (hop->connected)
        return fail(err, err->kind,
                    "The request may have been received and carried out, but no answer came: %s.",
                    err->text);
    return fail(err, err->kind, "The request was not sent: %s.", err->text);
}

/* As browsers do, only 307 and 308 send a POST again. */
static bool turn(struct request *request, long status, const char *location, struct error *err)
{
    if (++request->redirects > REDIRECTS_MAX)
        return fail(err, ERR_INVALID,
                    "The request was received, and redirected more than %d times.", REDIRECTS_MAX);
    if (status == 303 ? !str_is(request->method, "HEAD")
                      : status < 303 && str_is(request->method, "POST")) {
        request->method = STR("GET");
        request->body = (struct str){0};
    }
    return arena_copy(request->job->arena, str_from(location), &request->url, err);
}

/* Leaves the next URL in the request, or none if this was the last hop. */
static bool take_hop(struct request *request, struct error *err)
{
    CLEANUP(hop_release) struct hop hop = {.request = request};
    const bool whole = prepare(&hop, err) && transfer_perform(&hop.transfer, err);
    const long status = hop.connected ? status_of(&hop) : 0;
    if (status)
        request->job->report->http_status = status;
    if (!whole)
        return explain(&hop, err);

    const char *location = NULL;
    curl_easy_getinfo(hop.transfer.curl, CURLINFO_REDIRECT_URL, &location);
    request->url = (struct str){0};
    if (location && goes_on(&hop))
        return turn(request, status, location, err);
    /* An error's text is cut to fit, and half a secret would pass the filter. */
    if (location && strlen(location) < sizeof err->text / 2)
        return fail(err, ERR_INVALID,
                    "The server answered with status %ld, a redirect to %s that this tool does not "
                    "follow.",
                    status, location);
    return status / 100 == 2 ||
           fail(err, ERR_INVALID, "The server answered with status %ld.", status);
}

static bool run_http(struct remote_job *job, struct error *err)
{
    struct request request = {.job = job,
                              .method = json_get_string(job->run, "method"),
                              .url = json_get_string(job->run, "url")};
    CLEANUP(buf_release) struct buf body = buf_with_limit(BODY_BYTES);
    if (json_get(job->run, "body")) {
        json_put_value(&body, NULL, json_get(job->run, "body"));
        if (!buf_finish(&body, &request.body, err))
            return fail(err, err->kind, "The request was not sent: %s.", err->text);
    }
    while (request.url.ptr)
        if (!take_hop(&request, err))
            return false;
    return true;
}

const struct remote_tool remote_http = {
    .kind = "http",
    .keys = "kind method url headers body auth ca follow_redirects",
    .check = check_http,
    .run = run_http,
};
