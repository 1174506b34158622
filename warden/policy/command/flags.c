/* Takes the flags out of a command's words, as its program would.
 *
 * The subcommand is found first, since it decides what the flags mean wherever they stand. A flag
 * that the table lacks may or may not take the next word, so it gives a reading for each. */
#include "warden/policy/command/part.h"

#include <string.h>
#include <strings.h>

enum { MAX_ROUTE = 8, MAX_GUESSES = 8, MAX_LOOKUPS = 50000 };

/* Where the subcommands stand among the words. */
struct route {
    size_t at[MAX_ROUTE];
    size_t length;
    size_t first_operand; /* leading flags stand before it */
    const struct level *level;
    bool strayed; /* a word stands where a subcommand is due, and is none that we know */
    bool vague;   /* that word is unknown */
};

struct scanner {
    struct arena *arena; /* NULL while looking for the route: nothing is kept then */
    struct error *err;
    const struct table *table;
    struct words words;
    const struct route *route;
    size_t at;
    struct part *part;
    size_t *lookups;
    bool met_unlisted; /* the last flag is not in the table, and could take the next word */
    const char *opaque;
};

static bool is_flag(const struct word *word)
{
    return word->text.len > 1 && word->text.ptr[0] == '-';
}

static bool is_separator(const struct word *word)
{
    return str_is(word->text, "--");
}

static bool on_route(const struct route *route, size_t at)
{
    for (size_t i = 0; i < route->length; i++) {
        if (route->at[i] == at)
            return true;
    }
    return false;
}

static const struct flag *find(const struct scanner *s, size_t dashes, struct str spelling)
{
    const struct flag *flag = NULL;
    if (++*s->lookups > MAX_LOOKUPS)
        return NULL; /* add_readings() fails */
    if (s->at < s->route->first_operand)
        flag = table_flag(s->table, &s->table->leading, dashes, spelling);
    return flag ? flag : table_flag(s->table, s->route->level, dashes, spelling);
}

static struct str plain_truth(struct str value)
{
    if (str_is(value, "1") || str_is_caseless(value, "t") || str_is_caseless(value, "true"))
        return STR("true");
    if (str_is(value, "0") || str_is_caseless(value, "f") || str_is_caseless(value, "false"))
        return STR("false");
    return value;
}

static bool keep(struct scanner *s, const struct flag *flag, struct str value, bool unknown)
{
    if (!s->arena)
        return true;
    struct flag_use *use = ARENA_PUSH(s->arena, s->part->flags, s->part->flag_count, s->err);
    if (!use)
        return false;
    *use = (struct flag_use){.flag = flag,
                             .value = flag->takes == TAKES_NOTHING ? plain_truth(value) : value,
                             .unknown = unknown};
    return true;
}

static bool keep_attached(struct scanner *s, const struct flag *flag, struct str value)
{
    return keep(s, flag, value, s->words.items[s->at].kind == WORD_UNKNOWN);
}

/* A flag with nothing attached. */
static bool keep_alone(struct scanner *s, const struct flag *flag)
{
    if (flag->takes != TAKES_VALUE)
        return keep(s, flag, STR("true"), false);
    if (s->at + 1 == s->words.count || on_route(s->route, s->at + 1)) {
        s->opaque = "a flag without its value";
        s->part->doubtful = true;
        return keep(s, flag, STR(""), true);
    }
    const struct word *value = &s->words.items[++s->at];
    s->part->doubtful |= value->kind == WORD_UNKNOWN;
    return keep(s, flag, value->text, value->kind == WORD_UNKNOWN);
}

static void note_unlisted(struct scanner *s, bool may_take_next)
{
    s->met_unlisted = may_take_next;
    s->opaque = "a flag that the program's table lacks";
    s->part->doubtful = true;
    if (!s->part->unlisted_flag.ptr)
        s->part->unlisted_flag = s->words.items[s->at].text;
}

static bool starts_caseless(struct str text, struct str start)
{
    return text.len >= start.len && strncasecmp(text.ptr, start.ptr, start.len) == 0;
}

/* getopt takes the start of a name for the name, and curl does so in any case of letters. So each
 * flag that starts so may be meant. */
static bool keep_completions(struct scanner *s, struct str start)
{
    if (s->table->syntax != SYNTAX_GETOPT || *s->lookups > MAX_LOOKUPS)
        return true;
    for (const struct level *level = s->route->level; level; level = level->parent) {
        for (const struct flag *flag = level->flags; flag; flag = flag->next) {
            if (starts_caseless(flag->spelling, start) && !keep(s, flag, STR(""), true))
                return false;
        }
    }
    return true;
}

static bool scan_long(struct scanner *s, struct str text)
{
    struct str spelling = {0}, value = {0};
    const bool attached = str_cut(text, '=', &spelling, &value);
    const struct flag *flag = find(s, 2, str_skip(spelling, 2));
    if (flag)
        return attached ? keep_attached(s, flag, value) : keep_alone(s, flag);
    note_unlisted(s, !attached);
    return spelling.len == 2 || keep_completions(s, spelling);
}

static bool is_number(struct str text)
{
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] < '0' || text.ptr[i] > '9')
            return false;
    }
    return true;
}

static bool scan_short(struct scanner *s, const struct word *word)
{
    const bool pflag = s->table->syntax == SYNTAX_PFLAG;
    const struct str letters = str_skip(word->text, 1);
    const struct flag *flag = is_number(letters) ? find(s, 1, str_skip(STR(FLAG_NUMBER), 1)) : NULL;
    if (flag)
        return keep_attached(s, flag, letters);

    const size_t known = word->kind == WORD_UNKNOWN ? word->head : word->text.len;
    for (size_t i = 1; i < known; i++) {
        const struct str rest = str_skip(word->text, i + 1);
        flag = find(s, 1, str_slice(word->text, i, i + 1));
        if (!flag) {
            note_unlisted(s, rest.len == 0);
            if (str_starts(rest, STR("=")))
                return true;
        } else if (rest.len == 0) {
            return keep_alone(s, flag);
        } else if (pflag && rest.len > 1 && rest.ptr[0] == '=') {
            return keep_attached(s, flag, str_skip(rest, 1));
        } else if (flag->takes == TAKES_VALUE || (flag->takes == TAKES_ATTACHED && !pflag)) {
            return keep_attached(s, flag, rest);
        } else if (!keep_alone(s, flag)) {
            return false;
        }
    }
    return true;
}

/* Reads the flag at s->at, and leaves s->at on the last word that it surely takes. */
static bool scan_flag(struct scanner *s)
{
    const struct word *word = &s->words.items[s->at];
    s->met_unlisted = false;
    return str_starts(word->text, STR("--")) ? scan_long(s, word->text) : scan_short(s, word);
}

/* For a value or an operand that the program may read as a flag all the same: it counts as both. */
static bool scan_again(struct scanner *s)
{
    const struct word *word = &s->words.items[s->at];
    s->part->doubtful |= word->kind == WORD_UNKNOWN;
    if (!is_flag(word))
        return true;
    s->opaque = "a value or an operand that the program may take for a flag";
    s->part->doubtful = true;
    struct scanner ahead = *s;
    return is_separator(word) || scan_flag(&ahead);
}

enum unlisted_flags { TAKE_NEXT_WORD, SPARE_SUBCOMMANDS };

/* The place of the next literal operand from `from` on, and before any "--". */
static size_t next_operand(struct scanner s, size_t from, enum unlisted_flags unlisted, bool *vague)
{
    for (s.at = from; s.at < s.words.count; s.at++) {
        const struct word *word = &s.words.items[s.at];
        if (!is_flag(word) && word->kind == WORD_LITERAL)
            break;
        if (is_separator(word))
            return s.words.count;
        *vague |= !is_flag(word);
        if (!is_flag(word))
            continue;
        REQUIRE(scan_flag(&s)); /* with no arena it cannot fail */
        if (!s.met_unlisted || s.at + 1 == s.words.count)
            continue;
        const struct word *next = &s.words.items[s.at + 1];
        if (unlisted == TAKE_NEXT_WORD ||
            (!is_flag(next) && !table_subcommand(s.route->level, next->text)))
            s.at++;
    }
    return s.at;
}

/* kubectl takes a subcommand's flag for one with a value while it looks for the subcommand. */
static struct route find_route(struct scanner s, enum unlisted_flags unlisted)
{
    const struct words words = s.words;
    struct route route = {.first_operand = words.count, .level = &s.table->top};
    struct part ignored = {0};
    s.arena = NULL;
    s.route = &route;
    s.part = &ignored;

    for (size_t from = 1; route.level->children && route.length < MAX_ROUTE;) {
        bool vague = false;
        size_t at = next_operand(s, from, unlisted, &vague);
        if (at == words.count || !table_subcommand(route.level, words.items[at].text))
            at = next_operand(s, from, SPARE_SUBCOMMANDS, &vague);
        if (route.length == 0)
            route.first_operand = at;
        const struct level *child =
            at < words.count ? table_subcommand(route.level, words.items[at].text) : NULL;
        if (!child) {
            route.strayed = at < words.count;
            route.vague = vague;
            break;
        }
        route.level = child;
        route.at[route.length++] = at;
        from = at + 1;
    }
    return route;
}

/* The program and its subcommands, by their own names. */
static bool add_route(struct scanner *s, struct reading *reading)
{
    if (s->route->length > 0)
        reading->defaults_at = s->route->at[s->route->length - 1] + 1;
    return words_add(s->arena, &s->part->words, s->words.items[0], s->err) &&
           table_add_path(s->arena, s->route->level, &s->part->words, s->err);
}

/* Bit n of `guesses` says whether the nth unlisted flag takes the next word. */
static bool scan_words(struct scanner *s, struct reading *reading, unsigned guesses,
                       unsigned *guess_count)
{
    const struct level *level = s->route->level;
    bool separated = false;
    for (s->at = 1; s->at < s->words.count; s->at++) {
        struct word word = s->words.items[s->at];
        if (on_route(s->route, s->at))
            continue;
        if (separated && level->flags_after_dashes && !scan_again(s))
            return false;
        s->part->doubtful |= !separated && word.kind == WORD_UNKNOWN;
        if (!separated && is_separator(&word)) {
            separated = true;
            word.kind = WORD_SEPARATOR;
        }
        if (separated || !is_flag(&word)) {
            /* An unknown word may be flags, or nothing. */
            s->part->flags_ended |= level->flags_first && word.kind == WORD_LITERAL;
            separated |= s->part->flags_ended;
            if (!words_add(s->arena, &reading->operands, word, s->err))
                return false;
            continue;
        }
        const size_t flag_at = s->at;
        if (!scan_flag(s) || (s->at > flag_at && level->flags_in_values && !scan_again(s)))
            return false;
        if (!s->met_unlisted || s->at + 1 == s->words.count || on_route(s->route, s->at + 1))
            continue;
        if (*guess_count == MAX_GUESSES)
            return fail(s->err, ERR_INVALID,
                        "the command has too many flags that %.*s's table lacks",
                        STR_ARG(s->table->top.name));
        s->at += (guesses >> (*guess_count)++) & 1;
    }
    return true;
}

static size_t count_mentions(struct words words, struct str text)
{
    size_t count = 0;
    for (size_t i = 1; i < words.count; i++) {
        const struct str word = words.items[i].text;
        count += word.len >= text.len && memmem(word.ptr, word.len, text.ptr, text.len);
    }
    return count;
}

/* kubectl takes its settings from the file in "get pod x--kuberc=file". */
static bool scan_early(struct scanner *s)
{
    for (const struct flag *flag = s->table->top.flags; flag; flag = flag->next) {
        if (!flag->early || !str_starts(flag->spelling, STR("--")))
            continue;
        size_t uses = 0;
        for (size_t i = 0; i < s->part->flag_count; i++)
            uses += s->part->flags[i].flag == flag;
        if (count_mentions(s->words, flag->spelling) <= uses)
            continue;
        s->opaque = "a flag inside another word or in the place of a value";
        s->part->doubtful = true;
        if (!keep(s, flag, STR(""), true))
            return false;
    }
    return true;
}

static bool add_readings(struct scanner s, struct readings *out)
{
    unsigned most_guesses = 0;
    for (unsigned guesses = 0; guesses < 1U << most_guesses; guesses++) {
        struct reading reading = {.level = s.route->level,
                                  .vague = s.route->vague,
                                  .defaults_at = 1,
                                  .defaults_fit = !s.route->strayed || s.route->length > 0};
        unsigned guess_count = 0;
        s.part = &reading.part;
        if (!add_route(&s, &reading) || !scan_words(&s, &reading, guesses, &guess_count) ||
            !scan_early(&s))
            return false;
        if (*s.lookups > MAX_LOOKUPS)
            return fail(s.err, ERR_INVALID, "the command has too many flags");
        if (guess_count > most_guesses)
            most_guesses = guess_count;
        if (guesses >> guess_count != 0)
            continue; /* the same as an earlier one */
        if (!ARENA_PUSH(s.arena, out->items, out->count, s.err))
            return false;
        out->items[out->count - 1] = reading;
    }
    if (s.opaque)
        out->opaque = s.opaque;
    return true;
}

bool flags_read(struct arena *arena, const struct table *table, struct words words, size_t *lookups,
                struct readings *out, struct error *err)
{
    *out = (struct readings){0};
    struct scanner s = {.arena = arena, .err = err, .table = table, .words = words};
    s.lookups = lookups;
    const struct route first = find_route(s, TAKE_NEXT_WORD);
    const struct route second = find_route(s, SPARE_SUBCOMMANDS);
    s.route = &first;
    if (!add_readings(s, out))
        return false;
    if (first.length == second.length && memcmp(first.at, second.at, sizeof first.at) == 0)
        return true;
    out->opaque = "a flag that may take the subcommand for its value";
    s.route = &second;
    return add_readings(s, out);
}
