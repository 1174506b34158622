#include "warden/policy/syntax/sql_name.h"

#include "warden/policy/yaml_member.h"

#include <strings.h>

#define DEFAULT_SCHEMAS "public pg_catalog"
enum { NAME_MAX_BYTES = 63 }; /* the server cuts longer ones */

static struct sql_name split(struct str text)
{
    struct sql_name name;
    return str_cut(text, '.', &name.schema, &name.name) ? name : (struct sql_name){.name = text};
}

bool sql_name_check(const struct node *patterns, struct error *err)
{
    if (patterns->kind == NODE_LIST && patterns->count == 0)
        return node_fail(patterns, err, "the list is empty; give a name, or remove it");
    ONE_OR_EACH (node, patterns) {
        const struct sql_name name = split(node->text);
        if (name.name.len == 0 || name.name.len > NAME_MAX_BYTES || str_has(name.name, '.') ||
            str_has(node->text, '"') || str_has(node->text, ',') ||
            str_has(str_slice(node->text, 0, node->text.len - 1), '*'))
            return node_fail(node, err,
                             "expected a name like orders or sales.orders, without double quotes; "
                             "it may end in *");
    }
    return true;
}

static bool word_matches(struct str pattern, struct str word, bool wide)
{
    if (str_ends(pattern, STR("*")))
        word = str_slice(word, 0, --pattern.len);
    return str_equal(pattern, word) ||
           (wide && pattern.len == word.len && strncasecmp(pattern.ptr, word.ptr, word.len) == 0);
}

static bool schema_matches(struct sql_name pattern, struct str schema, bool wide)
{
    if (!pattern.schema.len)
        return wide || !schema.len || str_is_among(schema, DEFAULT_SCHEMAS);
    if (schema.len)
        return word_matches(pattern.schema, schema, wide);
    /* Else `audit.*` would stand for every bare name. */
    return wide && (!str_is(pattern.name, "*") || str_is(pattern.schema, "public"));
}

bool sql_name_matches(const struct node *patterns, struct sql_name name, bool wide)
{
    ONE_OR_EACH (node, patterns) {
        const struct sql_name pattern = split(node->text);
        if (word_matches(pattern.name, name.name, wide) &&
            schema_matches(pattern, name.schema, wide))
            return true;
    }
    return false;
}

bool sql_names_match(const struct node *patterns, struct sql_names names, bool wide)
{
    for (size_t i = 0; i < names.count; i++)
        if (sql_name_matches(patterns, names.items[i], wide) == wide)
            return wide;
    return !wide;
}
