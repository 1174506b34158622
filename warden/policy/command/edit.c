/* Makes the dry run of a command. Whatever could leave it the real thing is refused. */
#include "warden/policy/command/part.h"

static bool check_simple(const struct command *command, struct error *err)
{
    const struct script *script = &command->script;
    if (script->opaque)
        return fail(err, ERR_INVALID, "the command is opaque: it has %s", script->opaque);
    if (script->count != 1 || script->commands[0].words.count == 0)
        return fail(err, ERR_INVALID, "the command has several parts");
    const struct exec_context *own = script->commands[0].exec_context;
    return (own->env.count == 0 && own->redirect_count == 0) ||
           fail(err, ERR_INVALID, "the command has variables or redirects");
}

static bool replace_subcommand(const struct command *command, const struct node *subcommands,
                               struct str *words, size_t count, struct error *err)
{
    const struct words meant = command->parts[0].words;
    const struct str old = meant.count > 1 ? meant.items[1].text : STR("");
    size_t place = 0, places = 0;
    for (size_t i = 1; i < count; i++) {
        if (str_equal(words[i], old)) {
            place = i;
            places++;
        }
    }
    NODE_EACH (node, subcommands) {
        if (!str_equal(node->key->text, old))
            continue;
        if (places != 1)
            return fail(err, ERR_INVALID, "it is not clear which word is the subcommand");
        words[place] = node->text;
        return true;
    }
    return fail(err, ERR_INVALID, "a dry run is for another subcommand");
}

static struct str flag_name(struct str word)
{
    struct str name, value;
    str_cut(word, '=', &name, &value);
    return str_starts(word, STR("-")) ? name : STR("");
}

/* With a table, a command that ends in a flag without its value is opaque. */
static bool check_append(const struct programs *programs, struct str_list words, size_t place,
                         struct str_list append, struct error *err)
{
    const struct str last = words.items[place - 1];
    const bool is_known = place == words.count && table_find(programs, words.items[0]);
    if (!is_known && str_starts(last, STR("-")) && !str_has(last, '='))
        return fail(err, ERR_INVALID, "a flag of the command could take the added words");
    for (size_t i = 0; i < append.count; i++) {
        const struct str name = flag_name(append.items[i]);
        for (size_t w = 1; name.len > 0 && w < words.count; w++)
            if (str_equal(name, flag_name(words.items[w])))
                return fail(err, ERR_INVALID, "the command has its own %.*s", STR_ARG(name));
    }
    return true;
}

static bool put_if_plain(struct arena *arena, struct buf *out, const struct programs *programs,
                         const struct buf *list, struct error *err)
{
    struct str text;
    const struct json *words = NULL;
    const struct command *edited = NULL;
    if (!buf_finish(list, &text, err) || !json_parse(arena, text, 1, &words, err) ||
        !command_parse(arena, programs, words, &edited, err))
        return false;
    json_put_raw(out, NULL, text);
    return check_simple(edited, err) || fail_context(err, "as a dry run");
}

bool command_put_edited(struct arena *arena, struct buf *out, const struct programs *programs,
                        const struct command *command, const struct node *subcommands,
                        struct str_list append, struct error *err)
{
    if (!check_simple(command, err))
        return false;
    const struct words given = command->script.commands[0].words;
    struct str *words = ARENA_NEW(arena, struct str, given.count, err);
    if (!words)
        return false;
    for (size_t i = 0; i < given.count; i++)
        words[i] = given.items[i].text;
    size_t place = 1;
    while (place < given.count && !str_is(words[place], "--"))
        place++;
    if (append.count > 0 && command->parts[0].flags_ended)
        return fail(err, ERR_INVALID, "the added words would not be read as flags");
    if ((subcommands && !replace_subcommand(command, subcommands, words, given.count, err)) ||
        (append.count > 0 &&
         !check_append(programs, (struct str_list){words, given.count}, place, append, err)))
        return false;

    CLEANUP(buf_release) struct buf list = buf_with_limit(out->limit);
    json_open(&list, NULL, '[');
    for (size_t i = 0; i < given.count; i++) {
        json_put_string(&list, NULL, words[i]);
        for (size_t a = 0; i + 1 == place && a < append.count; a++)
            json_put_string(&list, NULL, append.items[a]);
    }
    json_close(&list, ']');
    return put_if_plain(arena, out, programs, &list, err);
}
