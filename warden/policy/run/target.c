#include "warden/policy/run/target.h"

#include "common/text.h"
#include "warden/policy/policy.h"
#include "warden/policy/types/type.h"

enum { URL_MAX_BYTES = 64 * KIB };

enum place { IN_HOST, IN_PATH, IN_QUERY };

/* Where the URL goes on after this fixed text. The first piece starts with the scheme. */
static enum place place_after(enum place place, const struct template *url, size_t i)
{
    struct str text = url->pieces[i].text;
    if (i == 0)
        text = str_skip(text, str_find(text, STR("://")) + 3);
    if (str_has(text, '?'))
        return IN_QUERY;
    return place == IN_HOST && str_has(text, '/') ? IN_PATH : place;
}

static bool is_whole_url(const struct template *url)
{
    const struct parameter *sole = template_sole_parameter(url);
    return sole && sole->type == &type_url;
}

static bool ends_inside_escape(struct str text)
{
    return str_has(str_skip(text, text.len < 2 ? 0 : text.len - 2), '%');
}

/* Checks the pieces, and writes the URL with a harmless value for each parameter. */
static bool write_sample(const struct template *url, struct buf *sample, bool *has_fixed_host,
                         struct error *err)
{
    enum place place = IN_HOST;
    *has_fixed_host = true;
    for (size_t i = 0; i < url->count; i++) {
        const struct template_piece *piece = &url->pieces[i];
        if (piece->kind == TEMPLATE_TEXT) {
            if (str_has(piece->text, '#'))
                return fail(err, ERR_INVALID, "no server sees a fragment; write a # as %%23");
            place = place_after(place, url, i);
            buf_add(sample, piece->text);
            continue;
        }
        if (place == IN_HOST && !template_is_listed(piece))
            return fail(err, ERR_INVALID,
                        "%.*s could choose the server; put it after a \"/\", or give it one_of",
                        STR_ARG(piece->text));
        if (place == IN_PATH && piece->parameter && piece->parameter->type == &type_path)
            return fail(err, ERR_INVALID, "%.*s has to stay within a segment; make it a string",
                        STR_ARG(piece->text));
        if (ends_inside_escape(url->pieces[i - 1].text))
            return fail(err, ERR_INVALID, "%.*s would finish an escape; write a %% as %%25",
                        STR_ARG(piece->text));
        if (place == IN_HOST)
            *has_fixed_host = false;
        buf_add_text(sample,
                     place == IN_HOST && str_ends(url->pieces[i - 1].text, STR(":")) ? "1" : "x");
    }
    return true;
}

static bool check_url(struct arena *arena, struct target *target, struct str text,
                      struct error *err)
{
    if (!str_starts(text, STR("https://")) && !str_starts(text, STR("http://")))
        return fail(err, ERR_INVALID,
                    "expected a URL that starts with https:// or http://, or one parameter of "
                    "type url");
    CLEANUP(buf_release) struct buf sample = buf_with_limit(URL_MAX_BYTES);
    struct url *url = ARENA_NEW(arena, struct url, 1, err);
    bool has_fixed_host = false;
    if (!url || !write_sample(&target->url, &sample, &has_fixed_host, err) ||
        !arena_copy_buf(arena, &sample, &text, err))
        return false;
    target->origin = has_fixed_host ? url : NULL;
    return url_parse(arena, text, url, err) || fail(err, err->kind, "the URL %s", err->text);
}

bool target_load(struct arena *arena, const struct parameter *parameters, const struct node *map,
                 struct target *out, struct error *err)
{
    const struct node *url = NULL;
    if (!node_require(map, "url", &url, err) ||
        !template_load(arena, parameters, url, &out->url, err) ||
        !template_load_map(arena, parameters, node_get(map, "query"), &out->query, err))
        return false;
    return is_whole_url(&out->url) || check_url(arena, out, url->text, err) || node_blame(url, err);
}

static void add_encoded(struct buf *out, struct str text, const char *plain)
{
    for (size_t i = 0; i < text.len; i++)
        if (str_is_name(str_slice(text, i, i + 1), plain, 1))
            buf_add_byte(out, text.ptr[i]);
        else
            buf_printf(out, "%%%02X", (unsigned char)text.ptr[i]);
}

static void add_value(struct buf *out, struct str text)
{
    add_encoded(out, text, "-._~");
}

/* Some servers drop what follows a ";" before they look for dots. */
static bool stays_in_segment(struct str text)
{
    struct str name, rest;
    str_cut(text, ';', &name, &rest);
    return name.len > 0 && !str_is(name, ".") && !str_is(name, "..") && !str_has(text, '/') &&
           !str_has(text, '\\') && !text_has_control(text);
}

static bool add_url(struct arena *arena, struct buf *out, const struct template *url,
                    const struct value *parameters, const struct scope *scope, struct error *err)
{
    enum place place = IN_HOST;
    for (size_t i = 0; i < url->count; i++) {
        const struct template_piece *piece = &url->pieces[i];
        struct str text;
        if (!template_fill_piece(arena, piece, parameters, scope, &text, err))
            return false;
        if (piece->kind == TEMPLATE_TEXT)
            place = place_after(place, url, i);
        else if (place == IN_PATH && !stays_in_segment(text))
            return fail(err, ERR_INVALID,
                        "%s goes into a URL's path, so it must not be empty, \".\" or \"..\", or "
                        "have a slash, a backslash or a control character",
                        template_name(piece).text);
        (piece->kind == TEMPLATE_TEXT || place == IN_HOST ? buf_add : add_value)(out, text);
    }
    return true;
}

static void add_item(struct buf *out, bool *has_query, struct str key, struct str value)
{
    buf_add_byte(out, *has_query ? '&' : '?');
    *has_query = true;
    add_value(out, key);
    buf_add_byte(out, '=');
    add_value(out, value);
}

static bool is_list_of_scalars(const struct value *value)
{
    const struct parameter *items = value->declared->items;
    for (size_t i = 0; items && i < value->count; i++)
        if (value_has_items(value_inner(&value->items[i])))
            return false;
    return items && items->type != &type_list && items->type != &type_object;
}

static bool add_query(struct arena *arena, struct buf *out, bool has_query,
                      const struct template_map *query, const struct value *parameters,
                      const struct scope *scope, struct error *err)
{
    for (size_t i = 0; i < query->count; i++) {
        const struct template_entry *entry = &query->entries[i];
        const struct value *sole = template_sole_value(&entry->value, parameters);
        struct str text;
        if (sole && !sole->present)
            continue;
        if (sole && is_list_of_scalars(sole)) {
            for (size_t k = 0; k < sole->count; k++)
                add_item(out, &has_query, entry->key->text, sole->items[k].text);
        } else if (template_fill(arena, &entry->value, parameters, scope, &text, err)) {
            add_item(out, &has_query, entry->key->text, text);
        } else {
            return false;
        }
    }
    return true;
}

bool target_fill(struct arena *arena, const struct target *target, const struct value *parameters,
                 const struct scope *scope, struct str *out, struct error *err)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(ACTION_MAX_BYTES);
    struct url url;
    if (is_whole_url(&target->url))
        buf_add(&text, template_sole_value(&target->url, parameters)->text);
    else if (!add_url(arena, &text, &target->url, parameters, scope, err))
        return false;
    if (!arena_copy_buf(arena, &text, out, err))
        return false;
    if (!url_parse(arena, *out, &url, err))
        return fail(err, err->kind, "the URL %s", err->text);
    if (!str_is_among(url.scheme, "https http"))
        return fail(err, ERR_INVALID, "the URL must start with https:// or http://");

    CLEANUP(buf_release) struct buf sent = buf_with_limit(URL_MAX_BYTES);
    add_encoded(&sent, url.resource, "-._~!$&'()*+,;=:@/?%[]");
    if (!add_query(arena, &sent, str_has(url.resource, '?'), &target->query, parameters, scope,
                   err))
        return false;
    if (sent.state == BUF_OVER_LIMIT)
        return fail(err, ERR_INVALID, "the URL would be over %zu KiB", URL_MAX_BYTES / KIB);
    return arena_copy_buf(arena, &sent, out, err);
}
