#include "warden/policy/files/form.h"

#include "warden/policy/yaml_member.h"

#define ROLES                                                                                \
    "text unknown name read search revision filter write destination folder script command " \
    "input-command placeholder"
#define FORM_KEYS "operands known prints recursive in_place"

static bool load_regex(struct arena *arena, const struct node *node, const struct regex **out,
                       struct error *err)
{
    return !node ||
           (node_expect(node, NODE_SCALAR, err) &&
            (regex_new(arena, node->text, REGEX_WHOLE, out, err) || node_blame(node, err)));
}

/* `script` is the level's regular expression, which the role "safe-text" stands for. */
static bool load_argument(const struct node *node, const struct regex *script, struct argument *out,
                          struct error *err)
{
    int role = ROLE_TEXT;
    if (node && node->kind == NODE_SCALAR && str_is(node->text, "safe-text")) {
        out->shape = script;
        return script || node_fail(node, err, "safe-text needs safe_text under files");
    }
    if (!node_choice(node, "role", ROLES, &role, err))
        return false;
    out->role = (enum role)role;
    return true;
}

static bool load_form(struct arena *arena, const struct node *map, const struct regex *script,
                      struct form *form, struct error *err)
{
    const struct node *known = node_get(map, "known");
    bool is_known = true;
    int prints = -1;
    if (!node_bool(known, &is_known, err) ||
        !node_choice(node_get(map, "prints"), "output", "lines names text", &prints, err) ||
        !node_bool(node_get(map, "recursive"), &form->recursive, err) ||
        !node_bool(node_get(map, "in_place"), &form->in_place, err) ||
        !load_argument(node_get(map, "value"), script, &form->value, err))
        return false;
    form->known = !known ? KNOWN_UNSAID : is_known ? KNOWN_YES : KNOWN_NO;
    form->prints = (enum prints)(prints + 1);
    const struct node *operands = node_get(map, "operands");
    ONE_OR_EACH (item, operands) {
        struct argument *added = ARENA_PUSH(arena, form->operands, form->operand_count, err);
        if (!added || !load_argument(item, script, added, err))
            return false;
    }
    return true;
}

static bool give_to_flags(const struct node *names, const struct form *form, struct level *level,
                          struct error *err)
{
    for (struct str name, rest = str_trim(names->text); rest.len > 0;) {
        str_cut(rest, ' ', &name, &rest);
        bool found = false;
        for (struct flag *flag = level->flags; flag; flag = flag->next) {
            if (str_equal(flag->name, name)) {
                flag->form = form;
                found = true;
            }
        }
        if (!found)
            return node_fail(names, err,
                             "unknown flag \"%.*s\": list it here under switches or values too",
                             STR_ARG(name));
    }
    return true;
}

static bool load_flag_forms(struct arena *arena, const struct node *map, const struct regex *script,
                            struct level *level, struct error *err)
{
    if (map && !node_expect(map, NODE_MAP, err))
        return false;
    NODE_EACH (item, map) {
        struct form *form = ARENA_NEW(arena, struct form, 1, err);
        if (!form || !give_to_flags(item->key, form, level, err))
            return false;
        if (item->kind == NODE_SCALAR ? !load_argument(item, script, &form->value, err)
                                      : !node_expect_keys(item, FORM_KEYS " value", err) ||
                                            !load_form(arena, item, script, form, err))
            return false;
    }
    return true;
}

bool form_load_all(struct arena *arena, const struct node *map, struct level *level,
                   struct error *err)
{
    const struct node *files = node_get(map, "files");
    const struct regex *script = NULL;
    if (files) {
        struct form *form = ARENA_NEW(arena, struct form, 1, err);
        if (!form || !node_expect_keys(files, FORM_KEYS " any_flag words safe_text also", err) ||
            !load_regex(arena, node_get(files, "safe_text"), &script, err) ||
            !load_regex(arena, node_get(files, "words"), &form->words, err) ||
            !node_bool(node_get(files, "any_flag"), &form->any_flag, err) ||
            !node_texts(arena, node_get(files, "also"), &form->also, err) ||
            !load_form(arena, files, script, form, err))
            return false;
        level->form = form;
    }
    return load_flag_forms(arena, node_get(map, "flag_files"), script, level, err);
}
