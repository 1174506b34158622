#include "common/kafka_token.h"
#include "common/clock.h"
#include "common/command_output.h"
#include "common/curl_util.h"
#include "common/http_client.h"
#include "common/json.h"
#include "common/log.h"
#include "common/secret.h"
#include "common/urlencode.h"

#include <pthread.h>
#include <sys/param.h>

#define TOKEN_BYTES (64 * KIB)
#define UNKNOWN_LIFE_MS MINUTE_MS
enum { PATIENCE_MS = 10000, FAILURE_KEPT_MS = 5000 };

struct source {
    struct str url, login, form; /* of the provider; `login` is a whole header */
    struct str ca;
    const char **command;    /* or NULL */
    const char **extensions; /* names and values in turn */
    size_t extension_count;  /* of both */
};

static struct {
    pthread_mutex_t lock;
    bool is_started;
    struct arena settings_arena, token_arena;
    struct source source;
    struct str token; /* empty if the last try failed, with `why` */
    struct error why;
    int64_t ends_at, ask_again_at; /* monotonic */
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* The first of those that only a provider needs; or NULL. */
static const char *provider_setting(const struct config *config)
{
    static const char *const names[] = {"kafka_token.url",           "kafka_token.client_id",
                                        "kafka_token.client_secret", "kafka_token.scope",
                                        "kafka_token.audience",      "kafka_token.ca"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (config_text(config, names[i]))
            return names[i];
    return NULL;
}

bool kafka_token_is_set(const struct config *config)
{
    return provider_setting(config) || config_list(config, "kafka_token.command").count ||
           config_map(config, "kafka_token.extensions");
}

static void add_field(struct buf *form, const char *name, const char *value)
{
    if (!value)
        return;
    buf_printf(form, "&%s=", name);
    url_add_encoded(form, str_from(value));
}

static bool load_provider(struct arena *arena, const struct config *config, struct source *out,
                          struct error *err)
{
    const char *url = config_text(config, "kafka_token.url"), *id = NULL, *given = NULL;
    if (!url)
        return fail(err, ERR_INVALID, "set kafka_token.url or kafka_token.command");
    CLEANUP(buf_release) struct buf form = buf_with_limit(16 * KIB);
    buf_add_text(&form, "grant_type=client_credentials");
    add_field(&form, "scope", config_text(config, "kafka_token.scope"));
    add_field(&form, "audience", config_text(config, "kafka_token.audience"));
    struct str secret = {0};
    return curl_util_check_url("kafka_token.url", str_from(url), err) &&
           config_require(config, "kafka_token.client_id", &id, err) &&
           config_require(config, "kafka_token.client_secret", &given, err) &&
           secret_of_password(arena, "kafka_token.client_secret", str_from(given), &secret, err) &&
           http_client_login(arena, str_from(id), secret, &out->login, err) &&
           arena_copy(arena, str_from(url), &out->url, err) &&
           arena_copy(arena, str_from(config_text(config, "kafka_token.ca")), &out->ca, err) &&
           arena_copy_buf(arena, &form, &out->form, err) && outbound_proxy_start(config, err);
}

static bool copy_word(struct arena *arena, struct str word, const char **out, struct error *err)
{
    if (!arena_copy(arena, word, &word, err))
        return false;
    *out = word.ptr;
    return true;
}

static bool load_command(struct arena *arena, const struct config *config, struct source *out,
                         struct error *err)
{
    const struct str_list words = config_list(config, "kafka_token.command");
    if (provider_setting(config))
        return fail(err, ERR_INVALID, "set kafka_token.command or %s, not both",
                    provider_setting(config));
    if (words.count == 1 && str_has(words.items[0], ' '))
        return fail(err, ERR_INVALID,
                    "no shell reads kafka_token.command; write it as [PROGRAM, ARGUMENT, ...]");
    out->command = ARENA_NEW(arena, const char *, words.count + 1, err);
    for (size_t i = 0; out->command && i < words.count; i++)
        if (!copy_word(arena, words.items[i], &out->command[i], err))
            return false;
    return out->command;
}

/* As RFC 7628 has them. */
static bool is_extension(struct str name, struct str value)
{
    for (size_t i = 0; i < name.len; i++)
        if (name.ptr[i] >= '0' && name.ptr[i] <= '9')
            return false;
    for (size_t i = 0; i < value.len; i++)
        if (value.ptr[i] < ' ' || value.ptr[i] > '~')
            return false;
    return str_is_name(name, "", 100) && !str_is(name, "auth") && value.len;
}

static bool load_extensions(struct arena *arena, const struct node *map, struct source *out,
                            struct error *err)
{
    if (!(out->extensions = ARENA_NEW(arena, const char *, map ? 2 * map->count : 0, err)))
        return false;
    NODE_EACH (node, map) {
        if (!is_extension(node->key->text, node->text))
            return node_fail(node->key, err,
                             "an extension has a name of letters, other than auth, and a value of "
                             "ASCII text");
        if (!copy_word(arena, node->key->text, &out->extensions[out->extension_count++], err) ||
            !copy_word(arena, node->text, &out->extensions[out->extension_count++], err))
            return false;
    }
    return true;
}

static bool ask_provider(struct arena *arena, const struct source *source, struct str *answer,
                         struct error *err)
{
    struct str origin = {0};
    if (!arena_copy(arena, url_origin(source->url), &origin, err))
        return false;
    const struct http_call call = {.base_url = origin.ptr,
                                   .path = source->url.ptr + origin.len,
                                   .ca_file = source->ca.len ? source->ca.ptr : NULL,
                                   .form = source->form,
                                   .headers = {&source->login, 1},
                                   .timeout_ms = PATIENCE_MS,
                                   .foreign = true};
    struct http_reply reply = {0};
    if (!http_send(arena, &call, &reply, err))
        return false;
    *answer = reply.body;
    if (reply.status == 200)
        return true;
    const struct json *refusal = NULL;
    const struct str code = json_parse(arena, reply.body, JSON_MESSAGE_DEPTH, &refusal, err)
                                ? json_get_string(refusal, "error")
                                : STR("");
    const bool may_pass = reply.status == 408 || reply.status == 429 || reply.status >= 500;
    return fail(err, may_pass ? ERR_RETRY : ERR_INVALID, "the provider answered HTTP %ld (%s)",
                reply.status, str_is_name(code, "_", 64) ? code.ptr : "no reason");
}

/* An OAuth token response, or a token alone. Some providers write `expires_in` as a string. */
static bool read_answer(struct arena *arena, struct str answer, struct str *token, int64_t *life_ms,
                        struct error *err)
{
    const struct json *json = NULL;
    answer = str_trim(answer);
    if (str_starts(answer, STR("{")) && json_parse(arena, answer, JSON_MESSAGE_DEPTH, &json, err))
        answer = json_get_string(json, "access_token");
    if (!str_is_name(answer, "-._~+/=", TOKEN_BYTES))
        return fail(err, ERR_INVALID, "it gave neither a token nor JSON with an access_token");
    const struct json *life = json_get(json, "expires_in");
    int64_t seconds = UNKNOWN_LIFE_MS / SECOND_MS;
    if (life && (!str_to_int(life->text, &seconds) || seconds < 1))
        return fail(err, ERR_INVALID, "its expires_in is not a whole number of seconds above 0");
    *life_ms = MIN(seconds, DAY_MS / SECOND_MS) * SECOND_MS;
    return arena_copy(arena, answer, token, err);
}

/* With the lock. librdkafka asks again at four fifths of a token's life, and then has to get a new
 * one. A failure is kept a while too, or each client would wait for its own. */
static bool have_token(void)
{
    const int64_t start = clock_monotonic_ms();
    if (start < shared.ask_again_at)
        return shared.token.len;
    const struct source *source = &shared.source;
    struct arena *arena = &shared.token_arena;
    arena_release(arena);
    *arena = arena_with_limit(32 * MIB);
    shared.token = STR("");

    struct str answer = {0};
    int64_t life_ms = 0;
    if (!(source->command ? command_output(arena, source->command, TOKEN_BYTES, PATIENCE_MS,
                                           &answer, &shared.why)
                          : ask_provider(arena, source, &answer, &shared.why)) ||
        !read_answer(arena, answer, &shared.token, &life_ms, &shared.why)) {
        shared.ask_again_at = clock_monotonic_ms() + FAILURE_KEPT_MS;
        return fail_context(&shared.why, "no token from kafka_token.%s",
                            source->command ? "command" : "url");
    }
    shared.ends_at = start + life_ms;
    shared.ask_again_at = start + life_ms / 2;
    return true;
}

static bool start(const struct config *config, struct error *err)
{
    struct arena *arena = &shared.settings_arena;
    arena_release(arena);
    *arena = arena_with_limit(4 * MIB);
    shared.source = (struct source){0};
    const bool has_command = config_list(config, "kafka_token.command").count;
    if (!(has_command ? load_command : load_provider)(arena, config, &shared.source, err) ||
        !load_extensions(arena, config_map(config, "kafka_token.extensions"), &shared.source, err))
        return false;
    return have_token() || shared.why.kind == ERR_RETRY ||
           fail(err, ERR_INVALID, "%s", shared.why.text);
}

bool kafka_token_start(const struct config *config, struct error *err)
{
    pthread_mutex_lock(&shared.lock);
    const bool started = shared.is_started = shared.is_started || start(config, err);
    pthread_mutex_unlock(&shared.lock);
    return started;
}

bool kafka_token_check(int64_t *left_ms, struct error *err)
{
    pthread_mutex_lock(&shared.lock);
    const bool has = have_token();
    *left_ms = shared.ends_at - clock_monotonic_ms();
    *err = shared.why;
    pthread_mutex_unlock(&shared.lock);
    return has;
}

void kafka_token_refresh(rd_kafka_t *handle, const char *unused, void *opaque)
{
    (void)unused, (void)opaque;
    pthread_mutex_lock(&shared.lock);
    const bool has = have_token();
    struct error why = shared.why;
    /* The name is for librdkafka's own logs. The broker takes the principal from the token. */
    const bool is_set =
        has &&
        !rd_kafka_oauthbearer_set_token(
            handle, shared.token.ptr, clock_now() + shared.ends_at - clock_monotonic_ms(), "warden",
            shared.source.extensions, shared.source.extension_count, why.text, sizeof why.text);
    pthread_mutex_unlock(&shared.lock);
    if (is_set)
        return;
    log_warning("Kafka: %s", why.text);
    rd_kafka_oauthbearer_set_token_failure(handle, why.text);
}
