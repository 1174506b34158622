/* http - one request, and the redirects that its tool follows. */
#include "common/http_tool_limits.h"
#include "common/text.h"
#include "common/trace.h"
#include "executor/remote/http_request.h"
#include "executor/report/supervise.h"

#include <string.h>

#define BODY_BYTES (4 * MIB)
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
    struct http_request http;
};

static void hop_release(struct hop *hop)
{
    http_request_release(&hop->http);
}

static bool check_http(const struct json *run, struct error *err)
{
    const struct str url = json_get_string(run, "url");
    const struct json *headers = json_get(run, "headers");
    if (!str_is_among(json_get_string(run, "method"), HTTP_TOOL_METHODS) || !url.len ||
        text_has_control(url) || (headers && headers->type != JSON_OBJECT))
        return fail(err, ERR_INVALID, "an http action needs a well-formed method, url and headers");
    if (json_get(run, "form") && (!json_get_string(run, "form").ptr || json_get(run, "body")))
        return fail(err, ERR_INVALID,
                    "an http action's form is a string, and takes its body's place");
    JSON_EACH (header, headers)
        if (!http_tool_check_header(header->key, header->text, err))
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
           curl_util_list_add(&hop->http.headers, line.ptr, err);
}

static bool add_headers(struct hop *hop, struct error *err)
{
    const struct request *request = hop->request;
    const struct remote_job *job = request->job;
    const struct json *own = request->has_left ? NULL : json_get(job->run, "headers");
    bool has_type = false, adds_trace = job->traceparent.len && !request->has_left;
    JSON_EACH (header, own) {
        has_type = has_type || str_is_caseless(header->key, "Content-Type");
        adds_trace = adds_trace && !str_is_caseless(header->key, TRACE_HEADER);
        if (!add_header(hop, header->key.ptr, header->text, err))
            return false;
    }
    const char *type = !request->body.ptr ? "Content-Type:"
                       : json_get(job->run, "form")
                           ? "Content-Type: application/x-www-form-urlencoded"
                           : "Content-Type: application/json";
    return add_header(hop, "Idempotency-Key", job->key, err) &&
           (!adds_trace || add_header(hop, TRACE_HEADER, job->traceparent, err)) &&
           curl_util_list_add(&hop->http.headers, "Expect:", err) &&
           (has_type || curl_util_list_add(&hop->http.headers, type, err)) &&
           (request->has_left || http_request_authorize(&hop->http, err));
}

/* Of the final answer, or 0 while there is none. */
static long status_of(const struct hop *hop)
{
    const long status = http_request_status(&hop->http);
    return status < 200 ? 0 : status;
}

/* Whether the answer sends us on, and the tool goes along. */
static bool goes_on(const struct hop *hop)
{
    const long status = status_of(hop);
    return json_get_bool(hop->request->job->run, "follow_redirects") &&
           ((status >= 301 && status <= 303) || status == 307 || status == 308) &&
           http_request_header(&hop->http, "Location").ptr;
}

// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's type
static size_t on_body(char *bytes, size_t size, size_t count, void *argument)
{
    const struct hop *hop = argument;
    struct report *report = hop->request->job->report;
    if (!goes_on(hop))
        capture_add(&report->streams[0], (struct str){bytes, size * count});
    if (!supervise_is_endless(report))
        return size * count;
    report->limit = LIMIT_OUTPUT;
    return 0;
}

static bool prepare(struct hop *hop, struct error *err)
{
    struct request *request = hop->request;
    struct transfer *transfer = &hop->http.transfer;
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
    if (curl_easy_setopt(transfer->curl, CURLOPT_PATH_AS_IS, 1L))
        return fail(err, ERR_INTERNAL, "libcurl refused an option");
    return add_headers(hop, err) &&
           http_request_prepare(&hop->http, request->method.ptr, request->body, on_body, hop, err);
}

/* Makes a sentence of the phrase in `err`, that says how far the request got. */
static bool explain(const struct hop *hop, struct error *err)
{
    const struct report *report = hop->request->job->report;
    const long status = status_of(hop);
    if (status)
        return fail(err, err->kind,
                    "The server answered with status %ld, but the answer is not whole: %s.", status,
                    report->limit == LIMIT_OUTPUT ? "it went far beyond the output limit"
                                                  : err->text);
    if (hop->request->redirects > 0)
        return fail(err, err->kind,
                    "The request was received and answered with a redirect, which %s: %s.",
                    hop->http.connected ? "may have been received too, but got no answer"
                                        : "was not followed",
                    err->text);
    if (hop->http.connected)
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
    const bool whole = prepare(&hop, err) && transfer_perform(&hop.http.transfer, err);
    const long status = status_of(&hop);
    if (status)
        request->job->report->http_status = status;
    if (!whole)
        return explain(&hop, err);

    const char *location = NULL;
    curl_easy_getinfo(hop.http.transfer.curl, CURLINFO_REDIRECT_URL, &location);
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
                              .url = json_get_string(job->run, "url"),
                              .body = json_get_string(job->run, "form")};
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
    .keys = "kind method url headers body form auth ca follow_redirects",
    .check = check_http,
    .run = run_http,
};
