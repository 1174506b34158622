#include "warden/policy/code/code_condition.h"

#include "warden/policy/names.h"
#include "warden/policy/run/run.h"
#include "warden/policy/yaml_member.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { NAME_MAX_BYTES = 256 };

static const char *const verbs[] = {"imports", "calls"};

struct code_condition {
    struct names names[ARRAY_LEN(verbs)];
    bool negated;
};

static bool is_within(struct str inner, struct str outer)
{
    return str_starts(inner, outer) && (inner.len == outer.len || inner.ptr[outer.len] == '.');
}

/* "from os import *" is found as "os.*", and may bring in whatever is within os. */
static bool is_meant(struct str found, struct str named, bool wide)
{
    return is_within(found, named) || (wide && str_ends(found, STR(".*")) &&
                                       is_within(named, str_slice(found, 0, found.len - 2)));
}

static bool code_holds(const struct judging *judging, const struct test *test,
                       const struct value *value, bool *holds, struct error *err)
{
    (void)value;
    (void)err;
    const struct code_condition *condition = test->operand.code;
    struct code_judging *code = judging->code;
    if (!code->findings) {
        code->assumed = true;
        *holds = !condition->negated;
        return true;
    }
    for (size_t v = 0; v < ARRAY_LEN(verbs); v++) {
        JSON_EACH (found, json_get(code->findings, verbs[v])) {
            for (size_t i = 0; i < condition->names[v].count; i++) {
                struct code_hit hit = {verbs[v], condition->names[v].items[i], 0};
                if (!is_meant(found->key, hit.name, test->wide))
                    continue;
                *holds = true;
                if (test->wide && str_to_int(found->text, &hit.line) &&
                    (!code->hit.verb || hit.line < code->hit.line))
                    code->hit = hit;
            }
        }
    }
    return true;
}

static const struct test_kind code_test = {.key = CODE_CONDITION_KEYS, .holds = code_holds};

static bool is_dotted_name(struct str text)
{
    for (bool more = true; more;) {
        struct str part;
        more = str_cut(text, '.', &part, &text);
        if (!str_is_name(part, "_", NAME_MAX_BYTES) || isdigit((unsigned char)part.ptr[0]))
            return false;
    }
    return true;
}

static bool add_name(struct arena *arena, const struct node *node, struct names *names,
                     struct error *err)
{
    if (!is_dotted_name(node->text))
        return node_fail(node, err,
                         "expected a name like subprocess or os.system, which also covers all "
                         "that is within it");
    const struct str prefix = STR("builtins."); /* findings leave it out of calls */
    const size_t left_out = str_starts(node->text, prefix) ? prefix.len : 0;
    return names_add(arena, names, str_skip(node->text, left_out), err);
}

static bool load_names(const struct condition_site *site, const struct parameter *declared,
                       const struct node *node, struct names *out, struct error *err)
{
    const struct template *source = run_python(site->run);
    bool is_source = false;
    for (size_t i = 0; source && i < source->count; i++)
        is_source = is_source || source->pieces[i].parameter == declared;
    if (!is_source)
        return node_fail(node->key, err,
                         "\"%.*s\" is for the parameter in the source of a tool with "
                         "run: {kind: code, language: python}; for other text use contains",
                         STR_ARG(node->key->text));
    ONE_OR_EACH (item, node)
        if (!add_name(site->arena, item, out, err))
            return false;
    return out->count > 0 || node_fail(node, err, "the list is empty; give a name, or remove it");
}

bool code_condition_load(const struct condition_site *site, const struct node *map,
                         struct condition *condition, struct error *err)
{
    if (!member_among(map, CODE_CONDITION_KEYS))
        return true;
    struct code_condition *code = ARENA_NEW(site->arena, struct code_condition, 1, err);
    if (!code)
        return false;
    struct test *test = condition_add_test(condition);
    if (site->checks_code)
        *site->checks_code = true;
    code->negated = site->negated;
    *test = (struct test){.kind = &code_test,
                          .operand.code = code,
                          .wide = (site->then == THEN_ALLOW) == site->negated};
    for (size_t v = 0; v < ARRAY_LEN(verbs); v++) {
        const struct node *node = node_get(map, verbs[v]);
        if (node && !load_names(site, condition->declared, node, &code->names[v], err))
            return false;
    }
    return true;
}

bool code_condition_explain(struct arena *arena, const struct code_hit *hit, struct str *reason,
                            struct error *err)
{
    return !hit->verb ||
           arena_printf(arena, reason, err, "%.*s%s The code %s %.*s on line %" PRId64 ".",
                        STR_ARG(*reason), strchr(".?!", reason->ptr[reason->len - 1]) ? "" : ".",
                        hit->verb, STR_ARG(hit->name), hit->line);
}
