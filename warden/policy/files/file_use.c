/* Goes through the simple commands in their order, and follows the current folder and the pipes. */
#include "warden/policy/files/finder.h"

#include "warden/policy/command/part.h"

static bool add_redirect(struct finder *f, const struct redirect *redirect)
{
    /* Through /dev/stdin and /dev/stdout a file can be opened anew, in the other direction. */
    if ((redirect->fd == 0) != (redirect->mode == REDIRECT_READ))
        finder_give_up(f);
    if (redirect->mode == REDIRECT_COPY)
        return str_is_among(redirect->target.text, "1 2 -") || finder_give_up(f);
    const bool reads = redirect->mode == REDIRECT_READ && redirect->fd == 0;
    struct words targets = {0};
    struct word target = redirect->target;
    if (!arguments_expand(f, (struct words){&target, 1}, &targets))
        return false;
    for (size_t i = 0; i < targets.count; i++) {
        /* Shells differ on whether they expand braces here. */
        if ((targets.items[i].expands & EXPANDS_OTHER) || (target.expands & EXPANDS_BRACES))
            finder_give_up(f);
        if (!paths_add(f, targets.items[i], reads ? ROLE_READ : ROLE_WRITE))
            return false;
    }
    return true;
}

static bool add_context(struct finder *f)
{
    for (const struct exec_context *s = f->simple->exec_context; s; s = s->outer) {
        for (size_t i = 0; i < s->env.count; i++)
            if (!program_ignores_variable(&s->env.items[i]))
                finder_give_up(f);
        for (size_t i = 0; i < s->redirect_count && paths_spend(f, 0); i++) {
            /* A loop's variable means another thing in the loop's own redirects. */
            if (s != f->simple->exec_context && (s->redirects[i].target.expands & EXPANDS_VARIABLE))
                finder_give_up(f);
            if (!add_redirect(f, &s->redirects[i]))
                return false;
        }
    }
    return true;
}

static bool is_in_loop(const struct simple_command *simple)
{
    const struct exec_context *s = simple->exec_context;
    while (s && !s->repeats)
        s = s->outer;
    return s != NULL;
}

static bool is_cd(const struct simple_command *simple)
{
    return simple->words.count > 0 && str_is(simple->words.items[0].text, "cd");
}

static bool add_simple(struct finder *f)
{
    struct words words = {0};
    if (!add_context(f) || !arguments_expand(f, f->simple->words, &words))
        return false;
    if (!is_cd(f->simple))
        return program_find_files(f, words);
    if (words.count > 2 || is_in_loop(f->simple))
        finder_give_up(f);
    return paths_change_folder(f, words.count > 1 ? words.items[1]
                                                  : (struct word){.text = STR(FILE_USE_HOME)});
}

/* Whether its operator is known to join it to the command that is listed before it. */
static bool follows(const struct script *script, size_t i)
{
    return i > 0 && !script->is_out_of_order &&
           script->commands[i].exec_context->outer == script->commands[i - 1].exec_context->outer;
}

/* Whether it runs only after each `cd` since the start of its list has taken effect. */
static bool keeps_folder(const struct script *script, size_t i)
{
    if (!follows(script, i))
        return false;
    const struct simple_command *own = &script->commands[i], *before = own - 1;
    if (!is_cd(before))
        return own->op == SHELL_OPERATOR_SUCCESS || own->op == SHELL_OPERATOR_PIPE;
    return own->op == SHELL_OPERATOR_SUCCESS &&
           (before->op == SHELL_OPERATOR_ALWAYS || before->op == SHELL_OPERATOR_SUCCESS);
}

static bool has_plain_streams(const struct simple_command *simple)
{
    const struct exec_context *own = simple->exec_context;
    for (size_t i = 0; i < own->redirect_count; i++)
        if (!str_is(own->redirects[i].target.text, "/dev/null"))
            return false;
    return !own->has_inline_input;
}

static bool remember_folders(struct finder *f, struct words *visited)
{
    for (size_t i = 0; i < f->folders.count; i++) {
        size_t k = 0;
        while (k < visited->count && !str_equal(visited->items[k].text, f->folders.items[i].text))
            k++;
        if (k == visited->count && !words_add(f->arena, visited, f->folders.items[i], f->err))
            return false;
    }
    return true;
}

/* A `cd` may fail, or end with its subshell, so in doubt the shell is in any folder it has seen. */
static bool add_all(struct finder *f, const struct script *script, struct str cwd,
                    struct file_uses *uses)
{
    struct words visited = {0};
    if (!words_add(f->arena, &visited, (struct word){.text = cwd}, f->err))
        return false;
    for (size_t i = 0; i < script->count; i++) {
        f->simple = &script->commands[i];
        f->out = &uses[i];
        f->out->is_complete = true;
        if (!keeps_folder(script, i))
            f->folders = visited;
        const bool is_piped = follows(script, i) && f->simple->op == SHELL_OPERATOR_PIPE &&
                              has_plain_streams(f->simple) && has_plain_streams(f->simple - 1);
        f->input = is_piped ? f->output : (struct words){0};
        f->output = (struct words){0};
        if (!f->simple->unwrapped && !add_simple(f))
            return false;
        if (!f->out->is_complete)
            f->output = (struct words){0};
        if (is_cd(f->simple) && !remember_folders(f, &visited))
            return false;
    }
    return true;
}

bool file_uses_find(struct arena *arena, struct file_tables tables, const struct command *command,
                    struct str cwd, const struct file_uses **out, struct error *err)
{
    const struct script *script = &command->script;
    struct finder f = {.arena = arena, .err = err, .tables = tables};
    struct file_uses *uses = ARENA_NEW(arena, struct file_uses, script->count, err);
    struct file_uses *parts = ARENA_NEW(arena, struct file_uses, command->part_count, err);
    if (!uses || !parts || !add_all(&f, script, cwd, uses))
        return false;

    /* The first part from the unclear place on stands for it, or else the last. */
    bool is_unclear = script->is_unclear;
    for (size_t i = 0; i < command->part_count && command->parts[i].simple; i++) {
        const size_t index = (size_t)(command->parts[i].simple - script->commands);
        parts[i] = uses[index];
        if (is_unclear && (index >= script->unclear_at || i + 1 == command->part_count))
            is_unclear = parts[i].is_complete = false;
    }
    *out = parts;
    return true;
}
