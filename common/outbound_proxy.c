#include "common/outbound_proxy.h"

#include "common/host.h"
#include "common/peer.h"
#include "common/secret.h"
#include "common/text.h"
#include "common/urlencode.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

struct settings {
    struct outbound_proxy proxy;
    struct str *patterns, *ranges; /* the exceptions */
    size_t pattern_count, range_count;
};

static _Atomic(const struct settings *) in_force;

static bool read_login_part(struct arena *arena, struct str text, const char **out,
                            struct error *err)
{
    if (!url_decode(arena, text, URL_PATH, &text, err) || !arena_copy(arena, text, &text, err))
        return false;
    *out = text.ptr;
    return !text_has_control(text) ||
           fail(err, ERR_INVALID, "proxy.url has a control character in its login");
}

static bool read_login(struct arena *arena, struct str login, struct outbound_proxy *out,
                       struct error *err)
{
    struct str user, password;
    if (!str_cut(login, ':', &user, &password) || !user.len)
        return fail(err, ERR_INVALID, "the login in proxy.url has to be USER:PASSWORD");
    return read_login_part(arena, user, &out->user, err) &&
           read_login_part(arena, password, &out->password, err) &&
           (!strchr(out->user, ':') ||
            fail(err, ERR_INVALID, "the user in proxy.url cannot have a colon"));
}

static bool read_url(struct arena *arena, struct str url, struct outbound_proxy *out,
                     struct error *err)
{
    if (!str_starts(url, STR("http://")))
        return fail(err, ERR_INVALID,
                    "proxy.url has to start with http://, as in http://proxy.example.org:3128; "
                    "https and SOCKS proxies are not supported");
    struct str rest = str_skip(url, STR("http://").len);
    const char *at = memrchr(rest.ptr, '@', rest.len);
    const struct str login = str_slice(rest, 0, at ? (size_t)(at - rest.ptr) : 0);
    rest = str_skip(rest, at ? login.len + 1 : 0);
    if (str_ends(rest, STR("/")))
        rest.len--;
    struct str host;
    if (!host_split_port(rest, &host, &out->port, err) || !host_parse(arena, host, &host, err))
        return fail(err, err->kind, "proxy.url, after http:// and any login, %s", err->text);
    out->host = host.ptr;
    return !at || read_login(arena, login, out, err);
}

static struct str without_brackets(struct str host)
{
    return str_starts(host, STR("[")) ? str_slice(host, 1, host.len - 1) : host;
}

static bool add_exception(struct arena *arena, struct str text, struct settings *out,
                          struct error *err)
{
    struct peer address;
    struct str *added = NULL;
    if (str_has(text, '/') || peer_parse(without_brackets(text), &address))
        return (added = ARENA_PUSH(arena, out->ranges, out->range_count, err)) &&
               arena_copy(arena, without_brackets(text), added, err) &&
               peer_check_ranges((struct str_list){added, 1}, err);
    return ((added = ARENA_PUSH(arena, out->patterns, out->pattern_count, err)) &&
            host_parse_pattern(arena, text, added, err)) ||
           fail(err, err->kind,
                "\"%.*s\" is none of example.org, *.example.org, 10.1.2.3 and 10.1.0.0/16",
                STR_ARG(text));
}

static bool read_exceptions(struct arena *arena, const struct config *config, struct settings *out,
                            struct error *err)
{
    /* At the proxy, these would mean the proxy's own machine. */
    static const struct str local[] = {STR_INIT("localhost"), STR_INIT("127.0.0.1"),
                                       STR_INIT("::1")};
    const struct str_list lists[] = {{local, ARRAY_LEN(local)},
                                     config_list(config, "proxy.except")};
    for (const struct str_list *list = lists; list < lists + ARRAY_LEN(lists); list++)
        for (size_t i = 0; i < list->count; i++)
            if (!add_exception(arena, list->items[i], out, err))
                return fail_context(err, "proxy.except");

    /* A cell reaches the warden as every command does. A bad `url` is for its users to report. */
    const struct str origin = url_origin(str_from(config_text(config, "url")));
    struct str host;
    struct error ignored;
    return !host_split_port(str_skip(origin, str_find(origin, STR("//")) + 2), &host,
                            &(uint16_t){1}, &ignored) ||
           !host_parse(arena, host, &host, &ignored) || add_exception(arena, host, out, err);
}

static bool load(const struct config *config, struct error *err)
{
    static struct arena arena;
    const struct str given = str_from(config_text(config, "proxy.url"));
    const bool resolves_names = config_flag(config, "proxy.resolves_names");
    if (!given.len)
        return !(resolves_names || config_list(config, "proxy.except").count) ||
               fail(err, ERR_INVALID, "proxy.%s needs proxy.url",
                    resolves_names ? "resolves_names" : "except");
    arena_release(&arena);
    arena = arena_with_limit(4 * MIB);
    struct settings *settings = ARENA_NEW(&arena, struct settings, 1, err);
    struct str url;
    if (!settings || !secret_of_setting(&arena, "proxy.url", given, &url, err) ||
        !read_url(&arena, url, &settings->proxy, err) ||
        !read_exceptions(&arena, config, settings, err))
        return false;
    settings->proxy.resolves_names = resolves_names;
    in_force = settings;
    return true;
}

bool outbound_proxy_start(const struct config *config, struct error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    const bool started = in_force || load(config, err);
    pthread_mutex_unlock(&lock);
    return started;
}

const struct outbound_proxy *outbound_proxy(void)
{
    const struct settings *settings = in_force;
    return settings ? &settings->proxy : NULL;
}

const struct outbound_proxy *outbound_proxy_for(struct str host)
{
    const struct settings *settings = in_force;
    if (!settings)
        return NULL;
    struct peer address;
    if (peer_parse(without_brackets(host), &address))
        return peer_is_among(&address, (struct str_list){settings->ranges, settings->range_count})
                   ? NULL
                   : &settings->proxy;

    CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * KIB);
    struct error ignored;
    const bool is_name = host_parse(&arena, host, &host, &ignored);
    for (size_t i = 0; is_name && i < settings->pattern_count; i++)
        if (host_matches(settings->patterns[i], host))
            return NULL;
    return &settings->proxy;
}
