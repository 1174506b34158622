#include "common/http_client.h"
#include "common/clock.h"
#include "common/curl_util.h"
#include "common/digest.h"
#include "common/job.h"
#include "common/program.h"
#include "common/urlencode.h"

#include <pthread.h>
#include <sys/param.h>

#define MAX_REPLY_BYTES (256 * MIB)
#define LOGIN_BYTES (64 * KIB)
enum { DEFAULT_TIMEOUT_MS = 30000 };

static pthread_key_t handle_key;

static void make_key(void)
{
    REQUIRE(pthread_key_create(&handle_key, curl_easy_cleanup) == 0);
}

/* Each thread keeps its handle, and with it its connection. */
static CURL *own_handle(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    CURL *curl = pthread_getspecific(handle_key);
    if (!curl && (curl = curl_util_new()) && pthread_setspecific(handle_key, curl) != 0)
        curl_easy_cleanup(TAKE(curl));
    return curl;
}

void http_client_hang_up(void)
{
    curl_easy_cleanup(own_handle());
    REQUIRE(pthread_setspecific(handle_key, NULL) == 0);
}

static void reset_handle(CURL **curl)
{
    if (*curl)
        curl_easy_reset(*curl);
}

static size_t on_body(const char *bytes, size_t size, size_t count, void *argument)
{
    struct buf *body = argument;
    buf_add(body, (struct str){bytes, size * count});
    return body->state == BUF_OK ? size * count : 0;
}

static size_t on_piece(const char *bytes, size_t size, size_t count, void *argument)
{
    const struct http_call *call = argument;
    call->take_piece(call->context, (struct str){bytes, size * count});
    return size * count;
}

/* What has gone out may be acted on, and would be repeated if we did not wait for the answer. */
static int on_progress(void *unused, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
    (void)unused, (void)to_get, (void)got, (void)to_send;
    return sent == 0 && program_stopping();
}

static bool add_header(struct arena *arena, struct curl_slist **headers, const char *start,
                       struct str value, struct error *err)
{
    if (value.len == 0)
        return true;
    if (!str_is_name(value, "+/=:_.-", 1024))
        return fail(err, ERR_INVALID, "the value for \"%s\" has characters that it cannot have",
                    start);
    struct str line = {0};
    return arena_printf(arena, &line, err, "%s %.*s", start, STR_ARG(value)) &&
           curl_util_list_add(headers, line.ptr, err);
}

bool http_client_login(struct arena *arena, struct str id, struct str secret, struct str *out,
                       struct error *err)
{
    CLEANUP(buf_wipe) struct buf login = buf_with_limit(LOGIN_BYTES);
    CLEANUP(buf_wipe) struct buf line = buf_with_limit(2 * LOGIN_BYTES);
    struct str text = {0};
    url_add_encoded(&login, id);
    buf_add_byte(&login, ':');
    url_add_encoded(&login, secret);
    if (!buf_finish(&login, &text, err))
        return false;
    buf_add_text(&line, "Authorization: Basic ");
    digest_add_base64(&line, text);
    return arena_copy_buf(arena, &line, out, err);
}

bool http_send(struct arena *arena, const struct http_call *call, struct http_reply *reply,
               struct error *err)
{
    struct str base = str_from(call->base_url);
    while (str_ends(base, STR("/")))
        base.len--;
    const struct str sent = call->form.ptr ? call->form : call->json;
    const struct str media_type = call->form.ptr
                                      ? STR("application/x-www-form-urlencoded")
                                      : str_from(call->content_type ?: "application/json");
    struct str url = {0};
    CLEANUP(curl_slist_free_allp) struct curl_slist *headers = NULL;
    if (!arena_printf(arena, &url, err, "%.*s%s", STR_ARG(base), call->path) ||
        !add_header(arena, &headers, "Content-Type:", media_type, err) ||
        !add_header(arena, &headers, "Authorization: Bearer", str_from(call->token), err) ||
        !add_header(arena, &headers, HEADER_EXECUTOR ":", call->executor, err) ||
        !add_header(arena, &headers, HEADER_SIGNATURE ":", call->signature, err))
        return false;
    for (size_t i = 0; i < call->headers.count; i++)
        if (!curl_util_list_add(&headers, call->headers.items[i].ptr, err))
            return false;

    CLEANUP(buf_release) struct buf body = buf_with_limit(call->foreign ? MIB : MAX_REPLY_BYTES);
    char why[CURL_ERROR_SIZE] = "";
    CLEANUP(reset_handle) CURL *curl = own_handle();
    const struct outbound_proxy *proxy = call->foreign ? curl_util_proxy_for(url.ptr) : NULL;
    const long timeout_ms = call->timeout_ms > 0 ? call->timeout_ms : DEFAULT_TIMEOUT_MS;
    if (!curl || curl_easy_setopt(curl, CURLOPT_URL, url.ptr) ||
        curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https") ||
        !curl_util_secure(curl, call->ca_file, proxy) ||
        curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, timeout_ms) ||
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers) ||
        curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, why) ||
        curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, call->take_piece ? on_piece : on_body) ||
        curl_easy_setopt(curl, CURLOPT_WRITEDATA, call->take_piece ? (void *)call : &body) ||
        curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress) ||
        curl_easy_setopt(curl, CURLOPT_NOPROGRESS, call->foreign ? 0L : 1L) ||
        (sent.ptr && (curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)sent.len) ||
                      curl_easy_setopt(curl, CURLOPT_POSTFIELDS, sent.ptr))))
        return fail(err, ERR_RETRY, "cannot set up an HTTP call");

    const CURLcode code = curl_easy_perform(curl);
    if (code != CURLE_OK && proxy && curl_util_blame_proxy(curl, code, err))
        return false;
    if (code != CURLE_OK && call->foreign)
        return fail(err, ERR_RETRY, "no answer: %s", curl_easy_strerror(code));
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return fail(err, ERR_RETRY,
                    "the certificate of %.*s is not trusted: %s; for a private CA, set `tls.ca`",
                    STR_ARG(base), why);
    if (code != CURLE_OK)
        return fail(err, ERR_RETRY, "no answer from the warden at %.*s: %s", STR_ARG(base),
                    why[0] ? why : curl_easy_strerror(code));

    *reply = (struct http_reply){0};
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
    curl_off_t seconds = 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
    reply->retry_after_ms = MIN(MAX(seconds, 0), DAY_MS / SECOND_MS) * SECOND_MS;
    struct curl_header *signature = NULL;
    if (curl_easy_header(curl, HEADER_SIGNATURE, 0, CURLH_HEADER, -1, &signature) == CURLHE_OK &&
        !arena_copy(arena, str_from(signature->value), &reply->signature, err))
        return false;
    return arena_copy_buf(arena, &body, &reply->body, err);
}
