#include "warden/present/describe.h"
#include "common/clock.h"
#include "common/digest.h"
#include "common/text.h"
#include "common/urlencode.h"
#include "warden/present/describe_steps.h"
#include "warden/present/scripts.h"

#include <inttypes.h>

#define TEXT_BYTES (32 * MIB)
enum { BRIEF_BYTES = 160, SHORT_VALUE_BYTES = 80, WORTH_REPEATING_BYTES = 100 };

/* Writes a value in its own way. False if it is not of the shape that was expected. */
typedef bool writer_fn(struct buf *out, const struct json *value);

static bool write_string(struct buf *out, const struct json *value)
{
    buf_add(out, value->text);
    return value->type == JSON_STRING;
}

static bool write_number(struct buf *out, const struct json *value)
{
    buf_add(out, value->text);
    return value->type == JSON_NUMBER;
}

static bool write_span(struct buf *out, const struct json *value)
{
    int64_t ms = 0, shown = 0;
    if (value->type != JSON_NUMBER || !str_to_int(value->text, &ms) || ms <= 0)
        return false;
    const struct clock_text span = clock_format_span(ms);
    struct error err = {0};
    buf_add_text(out, span.text);
    return clock_parse_span(str_from(span.text), &shown, &err) && shown == ms; /* not rounded */
}

static bool write_size(struct buf *out, const struct json *value)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB"};
    int64_t size = 0;
    if (value->type != JSON_NUMBER || !str_to_int(value->text, &size))
        return false;
    size_t unit = 0;
    for (; size != 0 && size % 1024 == 0 && unit + 1 < ARRAY_LEN(units); unit++)
        size /= 1024;
    buf_printf(out, "%" PRId64 " %s", size, units[unit]);
    return true;
}

static bool write_names(struct buf *out, const struct json *list)
{
    buf_add_text(out, list->count ? "" : "none");
    JSON_EACH (item, list) {
        if (!write_string(out, item))
            return false;
        buf_add_text(out, item->next ? ", " : "");
    }
    return list->type == JSON_ARRAY;
}

static bool write_pairs(struct buf *out, const struct json *object)
{
    JSON_EACH (member, object) {
        if (member->type != JSON_STRING || str_has(member->key, '\n') ||
            str_has(member->text, '\n'))
            return false;
        buf_printf(out, "%.*s: %.*s%s", STR_ARG(member->key), STR_ARG(member->text),
                   member->next ? "\n" : "");
    }
    return object->type == JSON_OBJECT;
}

static bool write_mounts(struct buf *out, const struct json *list)
{
    buf_add_text(out, list->count ? "" : "none");
    JSON_EACH (mount, list) {
        const struct str host = json_get_string(mount, "host"), at = json_get_string(mount, "at");
        const bool staged = json_get_bool(mount, "staged"), write = json_get_bool(mount, "write");
        if (mount->count != (staged ? 4 : 3) || !host.ptr || !at.ptr || str_has(host, '\n') ||
            str_has(at, '\n') || !json_is(json_get(mount, "write"), JSON_BOOL))
            return false;
        const char *access = write    ? "writable"
                             : staged ? "staged: changes are kept aside until they are applied"
                                      : "read-only";
        buf_printf(out, "%.*s, %s (the host's %.*s)%s", STR_ARG(at), access, STR_ARG(host),
                   mount->next ? "\n" : "");
    }
    return list->type == JSON_ARRAY;
}

/* Text is indented, so that none of it can pass for another input. */
static bool write_inputs(struct buf *out, const struct json *list)
{
    JSON_EACH (input, list) {
        const struct str name = json_get_string(input, "name");
        const struct str host = json_get_string(input, "host");
        struct str line, text = json_get_string(input, "text");
        if (input->count != 2 || !name.ptr || !(host.ptr || text.ptr) || str_has(name, '\n') ||
            str_has(host, '\n'))
            return false;
        buf_printf(out, "%.*s, %s%.*s", STR_ARG(name),
                   host.ptr ? "a copy of the host's " : "with this text:", STR_ARG(host));
        for (bool more = !host.ptr; more;) {
            more = str_cut(text, '\n', &line, &text);
            buf_add_text(out, "\n    ");
            buf_add(out, line);
        }
        buf_add_text(out, input->next ? "\n" : "");
    }
    return list->type == JSON_ARRAY;
}

static bool write_layer(struct buf *out, const struct json *layer)
{
    const struct json *expires = json_get(layer, "expires_ms");
    buf_add_text(out, "the session's, which is then kept for ");
    return expires && layer->count == 1 && write_span(out, expires);
}

static bool write_rate(struct buf *out, const struct json *rate)
{
    const struct json *calls = json_get(rate, "calls"), *per = json_get(rate, "per_ms");
    if (!calls || !per || rate->count != 2 || !write_number(out, calls))
        return false;
    buf_add_text(out, " calls in ");
    return write_span(out, per);
}

// NOLINTNEXTLINE(misc-no-recursion): json_parse() has capped the depth
static void write_indented(struct buf *out, const struct json *value, int indent)
{
    /* The JSON writer would take our indentation for a value, and put a comma after it. */
    CLEANUP(buf_release) struct buf piece = buf_with_limit(TEXT_BYTES);
    if (indent > 0 && value->key.ptr) {
        json_put_string(&piece, NULL, value->key);
        buf_add(out, (struct str){piece.ptr, piece.len});
        buf_add_text(out, ": ");
    }
    if (!value->first) {
        const size_t start = piece.len + 1;
        buf_add_byte(&piece, '\n');
        json_put_value(&piece, NULL, value);
        buf_add(out, str_skip((struct str){piece.ptr, piece.len}, start));
    } else {
        buf_add_byte(out, value->type == JSON_ARRAY ? '[' : '{');
        JSON_EACH (item, value) {
            buf_printf(out, "\n%*s", indent + 2, "");
            write_indented(out, item, indent + 2);
            buf_add_text(out, item->next ? "," : "");
        }
        buf_printf(out, "\n%*s%c", indent, "", value->type == JSON_ARRAY ? ']' : '}');
    }
    if (piece.state != BUF_OK)
        out->state = piece.state;
}

static bool write_body(struct buf *out, const struct json *value)
{
    if (value->type == JSON_STRING)
        return write_string(out, value);
    write_indented(out, value, 0);
    return true;
}

/* A line for each field, decoded and then quoted, so that no value passes for another field. */
static bool write_form(struct buf *out, const struct json *form)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(TEXT_BYTES);
    struct error ignored;
    for (struct str rest = form->text, field, name, value; rest.len;) {
        str_cut(rest, '&', &field, &rest);
        if (!str_cut(field, '=', &name, &value) ||
            !url_decode(&arena, name, URL_FIELD, &name, &ignored) ||
            !url_decode(&arena, value, URL_FIELD, &value, &ignored))
            return false;
        json_put_key(out, name);
        json_put_string(out, NULL, value);
        buf_add_text(out, rest.len ? "\n" : "");
    }
    return form->type == JSON_STRING;
}

static bool write_yes(struct buf *out, const struct json *value)
{
    buf_add_text(out, "yes");
    return value->type == JSON_BOOL && value->truth;
}

static bool add_text(struct buf *out, const char *before, const struct json *value)
{
    buf_printf(out, "%s%.*s", before, STR_ARG(value->text));
    return (value->type == JSON_STRING || value->type == JSON_NUMBER) &&
           !text_has_control(value->text);
}

static bool add_list(struct buf *out, const char *before, const struct json *list)
{
    JSON_EACH (item, list)
        if (!add_text(out, item == list->first ? before : " or ", item))
            return false;
    return list->type == JSON_ARRAY;
}

// NOLINTNEXTLINE(misc-no-recursion): json_parse() has capped the depth
static bool add_channel(struct buf *out, const struct json *object)
{
    static const struct phrase {
        const char *key, *before;
        bool (*add)(struct buf *out, const char *before, const struct json *value);
    } phrases[] = {
        {"door", "port ", add_text},
        {"to", " leads to ", add_text},
        {"secret", ", with the secret ", add_text},
        {"user", " as the user ", add_text},
        {"header", " in the header ", add_text},
        {"ca", ", trusting ", add_text},
        {"methods", ", only ", add_list},
        {"addresses", ", also at ", add_list},
    };
    JSON_EACH (member, object) {
        const struct phrase *phrase = phrases, *end = phrases + ARRAY_LEN(phrases);
        while (phrase < end && !str_is(member->key, phrase->key))
            phrase++;
        if (!(phrase < end ? phrase->add(out, phrase->before, member)
                           : str_is(member->key, "auth") && add_channel(out, member)))
            return false;
    }
    return object->type == JSON_OBJECT;
}

/* A line for each item. */
static bool write_network(struct buf *out, const struct json *list)
{
    buf_add_text(out, list->count ? "" : "none");
    JSON_EACH (item, list) {
        if (!(item->type == JSON_STRING ? add_text(out, "", item) : add_channel(out, item)))
            return false;
        buf_add_text(out, item->next ? "\n" : "");
    }
    return list->type == JSON_ARRAY;
}

static bool write_variables(struct buf *out, const struct json *object)
{
    JSON_EACH (member, object) {
        buf_add(out, member->key);
        if (!add_text(out, "=", member))
            return false;
        buf_add_text(out, member->next ? "\n" : "");
    }
    return object->type == JSON_OBJECT;
}

struct known_member {
    const char *key, *label;
    writer_fn *write;
    bool lines;
};

static const struct known_member cell_member = {"in_cell", "Asked from a cell", write_yes, false};

static const struct known_member caller_members[] = {
    {"workdir", "The agent's project folder", write_string, false},
    {"cwd", "The agent's current folder", write_string, false},
    {0},
};

static const struct known_member run_members[] = {
    {"mcp_server", "MCP server", write_string, false},
    {"tool", "Its tool", write_string, false},
    {"arguments", "Arguments", write_body, true},
    {"steps", "Command", describe_steps, false},
    {"shell", "Shell script", write_string, true},
    {"statement", "Statement", write_string, true},
    {"values", "Values of $1, $2 and so on", write_body, true},
    {"language", "Language", write_string, false},
    {"source", "Code", write_string, true},
    {"action", "Operation", write_string, false},
    {"of", "Of the request", write_string, false},
    {"paths", "Only these paths", write_names, false},
    {"path", "File", write_string, false},
    {"offset", "From byte", write_number, false},
    {"length", "Bytes at most", write_number, false},
    {"encoding", "Encoding", write_string, false},
    {"content", "Content", write_string, true},
    {"old", "Replaces", write_string, true},
    {"new", "With", write_string, true},
    {"method", "Method", write_string, false},
    {"url", "URL", write_string, false},
    {"headers", "Headers", write_pairs, true},
    {"server", "Mail server", write_string, false},
    {"from", "From", write_string, false},
    {"to", "To", write_names, false},
    {"cc", "Cc", write_names, false},
    {"bcc", "Bcc", write_names, false},
    {"subject", "Subject", write_string, false},
    {"body", "Body", write_body, true},
    {"form", "Form", write_form, true},
    {"text", "Message", write_string, true},
    {"follow_redirects", "Follows redirects", write_yes, false},
    {"auth", "Credential, by its name", write_pairs, true},
    {"ca", "Trusted certificates", write_string, false},
    {"pin", "Pinned definition", write_string, false},
    {"rate", "Rate limit", write_rate, false},
    {"idle_ms", "Kept while idle", write_span, false},
    {0},
};

/* They are in `run`, but say what the job is granted. */
static const struct known_member database_members[] = {
    {"access", "Access", write_string, false},
    {"database", "Database, by its secret", write_string, false},
    {"rows", "Rows returned at most", write_number, false},
    {"lock_ms", "Wait for locks", write_span, false},
    {"mask_columns", "Masked columns", write_names, false},
    {"trust", "Trusted functions and foreign tables", write_names, false},
    {0},
};

static const struct known_member sandbox_members[] = {
    {"mounts", "Folders", write_mounts, true},
    {"layer", "Layer of staged changes", write_layer, false},
    {"hide", "Files hidden from the job", write_names, false},
    {"network", "Network", write_network, true},
    {"env", "Variables", write_variables, true},
    {"inputs", "Inputs", write_inputs, true},
    {"outputs", "Files returned", write_names, false},
    {"workspace", "Workspace", write_layer, false},
    {"secrets", "Secrets that the job holds", write_pairs, true},
    {"pins", "Pinned files", write_pairs, true},
    {"image", "Root image", write_pairs, true},
    {"module", "Module", write_pairs, true},
    {"isolation", "Isolation", write_string, false},
    {"time_ms", "Time", write_span, false},
    {"cpu_ms", "CPU time", write_span, false},
    {"memory", "Memory", write_size, false},
    {"processes", "Processes", write_number, false},
    {"disk", "Disk", write_size, false},
    {"output", "Output", write_size, false},
    {0},
};

static const struct known_member mask_member = {"mask", "Masked in output", write_names, false};

static bool remark_on_text(struct arena *arena, struct fact *fact, struct error *err)
{
    size_t lines = 1;
    for (size_t i = 0; i + 1 < fact->text.len; i++)
        lines += fact->text.ptr[i] == '\n';
    if (fact->text.len == 0)
        fact->remark = STR("empty");
    return lines == 1 || arena_printf(arena, &fact->remark, err, "%zu lines", lines);
}

/* An agent can choose the name of a parameter, and must not have it pass for words of ours. */
static void add_name(struct buf *out, struct str name)
{
    CLEANUP(buf_release) struct buf quoted = buf_with_limit(TEXT_BYTES);
    if (str_is_name(name, "_.-", SIZE_MAX)) {
        buf_add(out, name);
        return;
    }
    json_put_string(&quoted, NULL, name);
    buf_add(out, (struct str){quoted.ptr, quoted.len});
    out->state = quoted.state == BUF_OK ? out->state : quoted.state;
}

/* `known` is NULL for a member that goes under its own name. */
static bool add_fact(struct arena *arena, struct facts *facts, const struct json *member,
                     const struct known_member *known, struct error *err)
{
    struct fact *fact = ARENA_PUSH(arena, facts->items, facts->count, err);
    if (!fact)
        return false;
    CLEANUP(buf_release) struct buf text = buf_with_limit(TEXT_BYTES);
    if (known && known->write(&text, member)) {
        *fact = (struct fact){.label = str_from(known->label), .lines = known->lines};
    } else {
        *fact = (struct fact){.lines = true};
        buf_clear(&text);
        add_name(&text, member->key);
        if (!arena_copy_buf(arena, &text, &fact->label, err))
            return false;
        buf_clear(&text);
        if (member->type == JSON_STRING) {
            buf_add(&text, member->text);
        } else {
            fact->remark = str_from(json_type_name(member->type));
            write_indented(&text, member, 0);
        }
    }
    return arena_copy_buf(arena, &text, &fact->text, err) &&
           (member->type != JSON_STRING || remark_on_text(arena, fact, err)) &&
           (!scripts_find_mixed(fact->text).len ||
            arena_printf(arena, &fact->remark, err, "%.*s%sa name in it mixes scripts",
                         STR_ARG(fact->remark), fact->remark.len ? "; " : ""));
}

/* For these kinds the labels say what kind it is. */
static bool goes_without_saying(const struct json *member)
{
    return str_is(member->key, "kind") &&
           str_is_among(member->text, "changes code command email file http mcp sql");
}

static bool is_in(const struct known_member *table, const struct json *member)
{
    while (table->key && !str_is(member->key, table->key))
        table++;
    return table->key != NULL;
}

static bool add_known(struct arena *arena, struct facts *facts, const struct json *object,
                      const struct known_member *table, struct error *err)
{
    for (const struct known_member *known = table; known->key; known++) {
        const struct json *member = json_get(object, known->key);
        if (member && !add_fact(arena, facts, member, known, err))
            return false;
    }
    return true;
}

static bool add_members(struct arena *arena, struct facts *facts, const struct json *object,
                        const struct known_member *table, struct error *err)
{
    if (!add_known(arena, facts, object, table, err))
        return false;
    JSON_EACH (member, object)
        if (!is_in(table, member) && !goes_without_saying(member) &&
            !(table == run_members && is_in(database_members, member)) &&
            !add_fact(arena, facts, member, NULL, err))
            return false;
    return true;
}

/* Nobody can judge base64. What is none stays as it is: the job will refuse it. */
static bool decode_texts(struct arena *arena, struct facts *run, struct error *err)
{
    for (struct fact *fact = run->items; fact < run->items + run->count; fact++) {
        CLEANUP(buf_release) struct buf bytes = buf_with_limit(TEXT_BYTES);
        CLEANUP(buf_release) struct buf visible = buf_with_limit(TEXT_BYTES);
        if (!str_is_among(fact->label, "Content Replaces With") ||
            !digest_decode_base64(fact->text, &bytes))
            continue;
        text_add_visible(&visible, (struct str){bytes.ptr, bytes.len}, TEXT_KEEP_LINES);
        if (!arena_copy_buf(arena, &visible, &fact->text, err) ||
            !arena_printf(arena, &fact->remark, err, "%zu bytes, decoded", bytes.len))
            return false;
    }
    return true;
}

/* A long parameter that `run` holds to the letter is not to be read twice. */
static bool refer_back(struct arena *arena, const struct facts *run, struct fact *parameter,
                       struct error *err)
{
    if (parameter->text.len <= WORTH_REPEATING_BYTES && !str_has(parameter->text, '\n'))
        return true;
    for (size_t i = 0; i < run->count; i++)
        if (str_equal(run->items[i].text, parameter->text)) {
            parameter->text = (struct str){0};
            return arena_printf(arena, &parameter->remark, err, "the same as %.*s above",
                                STR_ARG(run->items[i].label));
        }
    return true;
}

/* Empty unless `run` is of the kind `changes`. */
static struct str explain_operation(const struct json *run)
{
    static const struct {
        const char *action, *words;
    } operations[] = {
        {"apply", "apply the session's staged changes to the real folder"},
        {"show", "show the session's staged changes"},
        {"discard", "discard the session's staged changes"},
        {"undo", "undo changes that were applied"},
    };
    for (size_t i = 0; i < ARRAY_LEN(operations); i++)
        if (str_is(json_get_string(run, "kind"), "changes") &&
            str_is(json_get_string(run, "action"), operations[i].action))
            return str_from(operations[i].words);
    return (struct str){0};
}

bool describe_action(struct arena *arena, const struct json *action, struct description *out,
                     struct error *err)
{
    *out = (struct description){0};
    if (!add_members(arena, &out->run, json_get(action, "run"), run_members, err) ||
        !add_known(arena, &out->sandbox, json_get(action, "run"), database_members, err) ||
        !add_members(arena, &out->sandbox, json_get(action, "sandbox"), sandbox_members, err))
        return false;
    const struct str operation = explain_operation(json_get(action, "run"));
    for (size_t i = 0; operation.len && i < out->run.count; i++)
        if (str_is(out->run.items[i].label, "Operation"))
            out->run.items[i].text = operation;
    const struct json *mask = json_get(action, "mask");
    if (mask && !add_fact(arena, &out->sandbox, mask, &mask_member, err))
        return false;
    struct facts *parameters = &out->parameters;
    JSON_EACH (member, json_get(action, "parameters"))
        if (!add_fact(arena, parameters, member, NULL, err) ||
            !refer_back(arena, &out->run, &parameters->items[parameters->count - 1], err))
            return false;
    const struct json *in_cell = json_get(action, "in_cell");
    if (!add_members(arena, parameters, json_get(action, "caller"), caller_members, err) ||
        (in_cell && !add_fact(arena, parameters, in_cell, &cell_member, err)))
        return false;
    return !str_is(json_get_string(json_get(action, "run"), "encoding"), "base64") ||
           decode_texts(arena, &out->run, err);
}

static void add_parameters(struct buf *out, const struct json *parameters, bool short_ones)
{
    JSON_EACH (member, parameters) {
        if ((!member->first && member->text.len <= SHORT_VALUE_BYTES) != short_ones)
            continue;
        buf_add_text(out, out->len ? " " : "");
        add_name(out, member->key);
        buf_add_byte(out, ':');
        json_put_value(out, NULL, member);
    }
}

bool describe_briefly(struct arena *arena, const struct json *action, struct str *out,
                      struct error *err)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(TEXT_BYTES);
    const struct json *run = json_get(action, "run");
    /* The command of an MCP server is the same for every call. */
    if (json_get(run, "mcp_server") || !describe_steps(&text, json_get(run, "steps"))) {
        buf_clear(&text);
        buf_add(&text, explain_operation(run));
        add_parameters(&text, json_get(action, "parameters"), true);
        add_parameters(&text, json_get(action, "parameters"), false);
    }
    struct str whole = {0};
    if (!buf_finish(&text, &whole, err))
        return false;
    const struct str start = text_prefix(whole, BRIEF_BYTES);
    return start.len == whole.len ? arena_copy(arena, whole, out, err)
                                  : arena_printf(arena, out, err, "%.*s…", STR_ARG(start));
}

bool describe_lost_characters(const struct json *output)
{
    JSON_EACH (stream, json_get(output, "altered"))
        JSON_EACH (way, stream)
            if (str_is_among(way->text, "controls encoding"))
                return true;
    return false;
}
