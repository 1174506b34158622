/* Gives each argument of a program the role that its table names. */
#include "warden/policy/files/finder.h"

#include "warden/policy/command/part.h"

enum { MAX_DEPTH = 8 };

/* One use of a program. */
struct call {
    struct form form; /* the level's, as the given flags change it */
    struct words operands;
    const struct flag_use *flags;
    size_t flag_count;
    bool takes_any_word; /* whatever a word turns out to be, it is no more than an operand */
    struct str placeholder;
    struct words searched; /* the operands that are files */
};

bool program_ignores_variable(const struct word *assignment)
{
    return assignment->kind == WORD_LITERAL && !assignment->expands &&
           (str_is_among(assignment->text, "PAGER=cat GIT_PAGER=cat PAGER= GIT_PAGER=") ||
            str_is_among(part_env_name(assignment),
                         "LANG LC_ALL LC_COLLATE LC_CTYPE LC_NUMERIC LC_TIME TZ NO_COLOR COLUMNS"));
}

static const struct table *find_table(const struct programs *programs, struct str name)
{
    for (const struct table *table = programs->tables; table; table = table->next) {
        const struct form *form = table->top.form;
        if (form && (str_equal(table->top.name, name) || str_list_has(form->also, name)))
            return table;
    }
    return NULL;
}

/* A match that costs too much is no match. */
static bool has_shape(const struct regex *shape, struct str text)
{
    bool matched = false;
    return regex_match(shape, text, &matched, &(struct error){0}) && matched;
}

static bool is_flag(struct str text)
{
    return text.len > 1 && text.ptr[0] == '-';
}

/* For a table that lists no flags: whatever may be a flag's value counts as an operand. */
static bool read_loosely(struct finder *f, const struct form *form, struct words words,
                         struct call *call)
{
    *call = (struct call){.form = *form, .takes_any_word = form->any_flag && !form->words};
    bool separated = false;
    for (size_t i = 1; i < words.count; i++) {
        struct word word = words.items[i];
        if (!form->any_flag && arguments_may_be_flag(&word))
            finder_give_up(f);
        struct str name;
        if (!separated && is_flag(word.text) && !(word.expands & EXPANDS_OTHER)) {
            separated = str_is(word.text, "--");
            if (!str_cut(word.text, '=', &name, &word.text))
                continue;
        }
        if (!words_add(f->arena, &call->operands, word, f->err))
            return false;
    }
    return true;
}

static void apply_flag(struct form *form, const struct form *change)
{
    if (change->operand_count > 0) {
        form->operands = change->operands;
        form->operand_count = change->operand_count;
    }
    form->known = change->known == KNOWN_YES ? KNOWN_YES : form->known;
    form->prints = change->prints > form->prints ? change->prints : form->prints;
    form->recursive |= change->recursive;
    form->in_place |= change->in_place;
}

/* Whether it stays one flag, whatever files there are: --include=*.c */
static bool is_flag_with_glob(const struct word *word)
{
    struct str name, value;
    return word->expands == EXPANDS_GLOB && str_starts(word->text, STR("--")) &&
           str_cut(word->text, '=', &name, &value) && str_is_name(name, "-", name.len);
}

/* A word that may become several has to be an operand, and must not turn into a flag that counts.
 */
static bool expands_safely(struct words words, const struct reading *reading)
{
    const struct level *level = reading->level;
    size_t open = 0;
    for (size_t i = 1; i < words.count; i++)
        open += words.items[i].expands && !is_flag_with_glob(&words.items[i]);
    bool are_flags_over = false;
    for (size_t i = 0; i < reading->operands.count; i++) {
        const struct word *word = &reading->operands.items[i];
        open -= word->expands && !is_flag_with_glob(word);
        if (!are_flags_over && !level->form->any_flag && arguments_may_be_flag(word))
            return false;
        are_flags_over |=
            (word->kind == WORD_SEPARATOR && !level->flags_after_dashes) || level->flags_first;
    }
    return open == 0;
}

/* "git stash -p list" is no "git stash list". */
static bool is_direct_subcommand(struct words words, const struct reading *reading)
{
    const struct level *parent = reading->level->parent;
    return !parent || !parent->parent ||
           str_equal(words.items[reading->defaults_at - 2].text, parent->name);
}

/* *is_read stays false if the table does not explain the words. */
static bool read_by_flags(struct finder *f, const struct table *table, struct words words,
                          struct call *call, bool *is_read)
{
    /* The extra word is the value of a last flag that may go without one: git branch --merged */
    static const char nothing[] = "";
    struct words padded = {0};
    for (size_t i = 0; i <= words.count; i++)
        if (!words_add(f->arena, &padded,
                       i < words.count ? words.items[i] : (struct word){.text = {nothing, 0}},
                       f->err))
            return false;
    struct readings readings;
    if (!flags_read(f->arena, table, padded, &f->flag_lookups, &readings, f->err))
        return f->err->kind == ERR_INVALID;
    const struct reading *reading = &readings.items[0];
    if (readings.opaque || reading->part.doubtful || !reading->level->form)
        return true;
    *is_read = true;
    if (!expands_safely(words, reading) || !is_direct_subcommand(words, reading))
        finder_give_up(f);

    *call = (struct call){.form = *reading->level->form,
                          .flags = reading->part.flags,
                          .flag_count = reading->part.flag_count};
    for (size_t i = 0; i < call->flag_count; i++)
        if (call->flags[i].flag->form)
            apply_flag(&call->form, call->flags[i].flag->form);
    for (size_t i = 0; i < reading->operands.count; i++) {
        const struct word word = reading->operands.items[i];
        if (word.kind != WORD_SEPARATOR && word.text.ptr != nothing &&
            !words_add(f->arena, &call->operands, word, f->err))
            return false;
    }
    return true;
}

static bool add_argument(struct finder *f, struct call *call, struct word word,
                         struct argument argument)
{
    const enum role role = argument.role;
    if (argument.shape && (word.expands || !has_shape(argument.shape, word.text)))
        return finder_give_up(f);
    if ((word.expands & EXPANDS_OTHER) &&
        !(call->takes_any_word && (role == ROLE_TEXT || role == ROLE_NAME)))
        finder_give_up(f);
    switch (role) {
    case ROLE_TEXT:
        return true;
    case ROLE_FOLDER:
        return paths_change_folder(f, word);
    case ROLE_SCRIPT:
        return (f->depth == 1 && f->simple->inner > 0 && !word.expands) || finder_give_up(f);
    case ROLE_PLACEHOLDER:
        call->placeholder = word.text;
        return (word.text.len > 0 && !word.expands) || finder_give_up(f);
    case ROLE_FILTER:
    case ROLE_NAME:
    case ROLE_READ:
    case ROLE_SEARCH:
    case ROLE_REVISION:
    case ROLE_WRITE:
        return paths_add(f, word, role);
    default:
        return paths_add(f, word, ROLE_NAME) && finder_give_up(f);
    }
}

static bool add_flag_values(struct finder *f, struct call *call, bool has_globs)
{
    for (size_t i = 0; i < call->flag_count; i++) {
        const struct flag_use *use = &call->flags[i];
        const struct form *form = use->flag->form;
        if (!form)
            continue;
        const struct word value = {.text = use->value, .expands = has_globs ? EXPANDS_GLOB : 0};
        if (form->known == KNOWN_NO)
            finder_give_up(f);
        if (!add_argument(f, call, value, form->value))
            return false;
    }
    return true;
}

static bool add_operand(struct finder *f, struct call *call, struct word word,
                        struct argument argument)
{
    if (call->form.in_place && argument.role == ROLE_READ)
        argument.role = ROLE_WRITE;
    if (argument.role != ROLE_TEXT && !words_add(f->arena, &call->searched, word, f->err))
        return false;
    if (call->form.recursive && argument.role != ROLE_TEXT)
        word.expands |= EXPANDS_TREE;
    return add_argument(f, call, word, argument);
}

/* The last operand may be a folder, so the write is taken to be to a file in it. */
static bool add_copy(struct finder *f, struct call *call)
{
    const struct words operands = call->operands;
    for (size_t i = 0; i < operands.count; i++)
        if (!paths_add(f, operands.items[i], ROLE_NAME))
            return false;
    if (operands.count < 2)
        return finder_give_up(f);
    struct word file = operands.items[operands.count - 1];
    return finder_give_up(f) &&
           arena_printf(f->arena, &file.text, f->err, "%.*s/%.*s", STR_ARG(file.text),
                        STR_ARG(word_base_name(operands.items[0].text))) &&
           paths_add(f, file, ROLE_WRITE);
}

// NOLINTBEGIN(misc-no-recursion): MAX_DEPTH caps it

static bool add_command(struct finder *f, const struct call *call, struct words words,
                        enum role role)
{
    if (role == ROLE_COMMAND)
        return program_find_files(f, words);

    struct words input = {0}, filled = {0};
    const struct word anything = {.text = STR("-"), .expands = EXPANDS_OTHER};
    for (size_t i = 0; i == 0 || i < f->input.count; i++) {
        struct word word = i < f->input.count ? f->input.items[i] : anything;
        word.expands |= EXPANDS_SPLIT;
        if (paths_spend(f, 0) && !words_add(f->arena, &input, word, f->err))
            return false;
    }
    /* A later flag may switch the placeholder off, so the words count at the end in any case. */
    const struct str placeholder = call->placeholder.len > 0 ? call->placeholder : STR("\0");
    const struct words end = {&(struct word){.text = placeholder}, 1};
    f->input = (struct words){0};
    return arguments_fill(f, words, placeholder, input, &filled) &&
           arguments_fill(f, end, placeholder, input, &filled) && program_find_files(f, filled);
}

static bool add_operands(struct finder *f, struct call *call)
{
    static const struct argument unknown = {.role = ROLE_UNKNOWN};
    const struct form *form = &call->form;
    const struct argument last =
        form->operand_count > 0 ? form->operands[form->operand_count - 1] : unknown;
    const bool runs = last.role == ROLE_COMMAND || last.role == ROLE_INPUT_COMMAND;
    if (last.role == ROLE_DESTINATION)
        return add_copy(f, call);
    for (size_t i = 0; i < call->operands.count; i++) {
        const struct word word = call->operands.items[i];
        const bool is_last = i + 1 >= form->operand_count;
        if (is_last && runs)
            return add_command(f, call,
                               (struct words){call->operands.items + i, call->operands.count - i},
                               last.role);
        if (!add_operand(f, call, word, is_last ? last : form->operands[i]))
            return false;
        /* It may become several words, which take the places after its own. */
        if (!is_last && word.expands && !add_operand(f, call, word, runs ? unknown : last))
            return false;
    }
    if (runs)
        return finder_give_up(f);
    if (call->searched.count == 0 && form->recursive)
        return add_operand(
            f, call, (struct word){.text = STR(".")},
            (struct argument){.role = last.role == ROLE_NAME ? ROLE_NAME : ROLE_SEARCH});
    return true;
}

/* What a later xargs would be given. */
static bool note_output(struct finder *f, struct call *call)
{
    if (call->form.prints == PRINTS_LINES && call->searched.count == 0)
        f->output = f->input;
    if (call->form.prints != PRINTS_NAMES)
        return true;
    struct words roots = call->searched;
    if (roots.count == 0 && !words_add(f->arena, &roots, (struct word){.text = STR(".")}, f->err))
        return false;
    for (size_t i = 0; i < roots.count; i++) {
        struct word root = roots.items[i];
        root.expands |= EXPANDS_TREE | EXPANDS_GLOB | EXPANDS_FILTER;
        if (!words_add(f->arena, &f->output, root, f->err))
            return false;
    }
    return paths_add_found(f, roots, STR("*"), &f->output);
}

static bool add_call(struct finder *f, struct words words)
{
    const struct str program = words.items[0].text, name = word_base_name(program);
    const struct str folder = str_slice(program, 0, program.len - name.len);
    if (words.items[0].expands || (folder.len > 0 && !str_is_among(folder, "/bin/ /usr/bin/")))
        finder_give_up(f);
    if (str_is(name, "find"))
        return find_find_files(f, words);
    const struct table *table =
        find_table(f->tables.own, name) ?: find_table(f->tables.built_in, name);
    if (!table)
        return paths_guess(f, words);

    const struct form *top = table->top.form;
    struct call call;
    bool is_read = !table->top.flags && !table->top.children && (top->any_flag || top->words);
    if (is_read ? !read_loosely(f, top, words, &call)
                : !read_by_flags(f, table, words, &call, &is_read))
        return false;
    if (!is_read)
        return paths_guess(f, words);
    if (call.form.known == KNOWN_NO)
        finder_give_up(f);
    bool has_globs = false;
    for (const struct word *word = words.items + 1; word < words.items + words.count; word++) {
        has_globs |= is_flag_with_glob(word);
        if (call.form.words &&
            ((word->expands & EXPANDS_OTHER) || !has_shape(call.form.words, word->text)))
            finder_give_up(f);
    }
    return add_flag_values(f, &call, has_globs) && add_operands(f, &call) && note_output(f, &call);
}

bool program_find_files(struct finder *f, struct words words)
{
    /* Those of env. */
    for (; words.count > 0 && str_has(words.items[0].text, '='); words.items++, words.count--)
        if (!program_ignores_variable(words.items) || f->depth == 0)
            finder_give_up(f);
    if (words.count == 0 || f->depth == MAX_DEPTH)
        return finder_give_up(f);
    const struct words folders = f->folders;
    f->depth++;
    if (!add_call(f, words))
        return false;
    f->depth--;
    f->folders = folders;
    return true;
}

// NOLINTEND(misc-no-recursion)
