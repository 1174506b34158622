#include "warden/policy/match.h"

#include "warden/policy/changes/changes_condition.h"
#include "warden/policy/types/sql.h"

/* One command's parts are capped where it is parsed. This caps what a second multiplies them to. */
enum { COMBINATIONS_MAX = 4096 };

static bool is_command(const struct value *value)
{
    return value->present && value->declared->type == &type_command;
}

static bool is_sql(const struct value *value)
{
    return value->present && value->declared->type == &type_sql;
}

static bool has_parts(const struct value *value)
{
    return is_command(value) || is_sql(value);
}

static size_t count_parts(const struct value *value)
{
    if (is_sql(value))
        return value->sql->part_count;
    return is_command(value) ? command_part_count(value->command) : 1;
}

/* A case's number has one digit for each parameter, which says the part. */
static struct judging judging_of(const struct match *match, const struct value *value,
                                 size_t case_number)
{
    for (const struct value *before = match->parameters->items; value->parent && before < value;
         before++)
        case_number /= count_parts(before);
    return (struct judging){match->arena, match->scope, case_number % count_parts(value),
                            match->code,  NULL,         match->sources};
}

bool match_begin(struct arena *arena, const struct scope *scope, const struct value *parameters,
                 struct trace *trace, struct match *out, struct error *err)
{
    size_t count = 1;
    for (size_t i = 0; i < parameters->count; i++) {
        const size_t parts = count_parts(&parameters->items[i]);
        if (count > 1 && parts > 1 && parts > COMBINATIONS_MAX / count)
            return fail(err, ERR_INVALID,
                        "its commands combine in more than %d ways; send fewer at a time",
                        COMBINATIONS_MAX);
        count *= parts;
    }
    *out = (struct match){arena,
                          scope,
                          parameters,
                          count,
                          ARENA_NEW(arena, bool, count, err),
                          ARENA_NEW(arena, struct code_judging, 1, err),
                          .trace = trace};
    return out->covered && out->code;
}

/* Only the conditions on commands and SQL differ from case to case, so the others are asked once.
 */
enum conditions { ON_COMMANDS, ON_THE_REST };

static bool clause_holds(const struct match *match, const struct clause *clause,
                         enum conditions which, size_t case_number, bool *holds, struct error *err)
{
    *holds = true;
    for (size_t i = 0; *holds && i < clause->count; i++) {
        const struct condition *condition = clause->conditions[i];
        const struct value *value = condition_subject(match->parameters, condition);
        if (has_parts(value) != (which == ON_COMMANDS))
            continue;
        const struct judging judging = judging_of(match, value, case_number);
        if (!condition_holds(&judging, condition, value, holds, err))
            return false;
    }
    return true;
}

/* A bit for each exception that holds as far as it is not about commands. */
typedef uint64_t exceptions;
_Static_assert(RULE_EXCEPTIONS_MAX <= 64, "each has a bit");

static bool find_exceptions(const struct match *match, const struct rule *rule, exceptions *out,
                            struct error *err)
{
    *out = 0;
    for (size_t i = 0; i < rule->unless_count; i++) {
        bool holds = false;
        if (!clause_holds(match, &rule->unless[i], ON_THE_REST, 0, &holds, err))
            return false;
        *out |= (exceptions)holds << i;
    }
    return true;
}

/* *out is one that holds for the case, or NULL. All are tried, since one may be an error. */
static bool choose_exception(const struct match *match, const struct rule *rule,
                             exceptions possible, size_t case_number, const struct clause **out,
                             struct error *err)
{
    *out = NULL;
    for (size_t i = 0; i < rule->unless_count; i++) {
        bool holds = false;
        if ((possible >> i & 1) &&
            !clause_holds(match, &rule->unless[i], ON_COMMANDS, case_number, &holds, err))
            return false;
        if (holds && !*out)
            *out = &rule->unless[i];
    }
    return true;
}

static const struct condition *condition_on(const struct clause *clause, const struct value *value)
{
    for (size_t i = 0; i < clause->count; i++)
        if (clause->conditions[i]->declared == value->declared)
            return clause->conditions[i];
    return NULL;
}

static bool find_gap(const struct match *match, const struct rule *rule, size_t case_number,
                     struct command_gap *gap, struct error *err)
{
    *gap = (struct command_gap){0};
    if (rule->files && !(match->files_allowed && match->files_allowed[case_number]))
        gap->what = "all that the program does, or a file that it uses";
    if (rule->files || rule->covers_all || rule->only_uncovered)
        return true;
    for (size_t i = 0; !gap->what && i < match->parameters->count; i++) {
        const struct value *value = &match->parameters->items[i];
        if (!has_parts(value))
            continue;
        const struct judging judging = judging_of(match, value, case_number);
        const struct condition *condition = condition_on(&rule->when, value);
        if (is_sql(value))
            type_sql_find_gap(&judging, condition, value, gap);
        else if (!type_command_find_gap(&judging, condition, rule->then, value, gap, err))
            return false;
    }
    return true;
}

static bool find_changes_miss(const struct match *match, const struct rule *rule,
                              const struct node **miss, struct error *err)
{
    *miss = NULL;
    return !rule->changes || !match->changes ||
           changes_condition_failing(rule->changes, match->changes, match->scope, miss, err);
}

bool match_is_assumed(const struct match *match, const struct rule *rule)
{
    return match->code->assumed || (rule->changes && !match->changes);
}

bool match_rule(struct match *match, const struct rule *rule, struct match_result *out,
                struct error *err)
{
    *out = (struct match_result){0};
    *match->code = (struct code_judging){.findings = match->code->findings};
    bool may_match = false;
    if (!clause_holds(match, &rule->when, ON_THE_REST, 0, &may_match, err))
        return false;
    if (!may_match)
        return true;
    exceptions possible;
    const struct node *miss = NULL;
    if (!find_exceptions(match, rule, &possible, err) ||
        !find_changes_miss(match, rule, &miss, err))
        return false;
    if (miss)
        return true;
    const bool may_cover =
        rule->then != THEN_DENY && type_url_ports_covered(&rule->ports, match->parameters);

    for (size_t i = 0; i < match->case_count; i++) {
        bool holds = false;
        const struct clause *exception = NULL;
        if (rule->only_uncovered && match->covered[i])
            continue;
        if (!clause_holds(match, &rule->when, ON_COMMANDS, i, &holds, err) ||
            (holds && !choose_exception(match, rule, possible, i, &exception, err)))
            return false;
        if (!holds || exception)
            continue;
        out->first = out->matches ? out->first : i;
        out->matches = true;
        out->cases++;
        if (!may_cover && !rule->state)
            break;
        if (!may_cover)
            continue;
        struct command_gap gap;
        if (!find_gap(match, rule, i, &gap, err))
            return false;
        if (!gap.what)
            out->covers = match->covered[i] = true;
    }
    return true;
}

static bool find_misses(const struct match *match, const struct clause *when, size_t case_number,
                        struct match_finding *out, struct error *err)
{
    for (size_t i = 0; i < when->count; i++) {
        const struct value *value = condition_subject(match->parameters, when->conditions[i]);
        struct judging judging = judging_of(match, value, case_number);
        struct match_miss found = {.part = judging.part};
        judging.miss = &found.miss;
        bool holds = false;
        if (!condition_holds(&judging, when->conditions[i], value, &holds, err) ||
            (!holds && !ARENA_PUSH(match->arena, out->misses, out->miss_count, err)))
            return false;
        if (!holds)
            out->misses[out->miss_count - 1] = found;
    }
    return true;
}

bool match_examine(const struct match *match, const struct rule *rule, size_t case_number,
                   struct arena *arena, struct match_finding *out, struct error *err)
{
    struct match own = *match;
    own.arena = arena;
    own.code = &(struct code_judging){.findings = match->code->findings};
    *out = (struct match_finding){0};
    exceptions possible;
    if (!find_misses(&own, &rule->when, case_number, out, err) ||
        !find_changes_miss(&own, rule, &out->changes, err) ||
        !find_exceptions(&own, rule, &possible, err) ||
        !choose_exception(&own, rule, possible, case_number, &out->exception, err))
        return false;
    if (out->miss_count > 0 || out->exception || out->changes || rule->then == THEN_DENY)
        return true;
    struct command_gap gap = {.what = "the URL's port"};
    if (type_url_ports_covered(&rule->ports, own.parameters) &&
        !find_gap(&own, rule, case_number, &gap, err))
        return false;
    return !gap.what || arena_printf(arena, &out->gap, err, "%s%.*s", gap.what, STR_ARG(gap.name));
}

static size_t first_uncovered(const struct match *match)
{
    size_t i = 0;
    while (i < match->case_count && match->covered[i])
        i++;
    return i;
}

bool match_all_covered(const struct match *match)
{
    return first_uncovered(match) == match->case_count;
}

bool match_describe_part(struct buf *out, const struct value *value, size_t part)
{
    if (is_sql(value))
        type_sql_describe_part(out, value, part);
    if (is_command(value))
        command_describe_part(out, value->command, part);
    return has_parts(value);
}

void match_describe_case(struct buf *out, const struct match *match, size_t case_number)
{
    const char *separator = "";
    for (size_t i = 0; i < match->parameters->count; i++) {
        const struct value *value = &match->parameters->items[i];
        if (!has_parts(value))
            continue;
        buf_add_text(out, separator);
        match_describe_part(out, value, judging_of(match, value, case_number).part);
        separator = " together with ";
    }
}

void match_describe_uncovered(struct buf *out, const struct match *match)
{
    match_describe_case(out, match, first_uncovered(match));
}
