#include "warden/audit/query.h"
#include "common/text.h"
#include "warden/audit/typed_time.h"

enum { WORD_BYTES = 1024 };

/* No event has the last three. */
static const struct str statuses[] = {
    STR_INIT("pending"), STR_INIT("allowed"),   STR_INIT("succeeded"), STR_INIT("failed"),
    STR_INIT("unknown"), STR_INIT("denied"),    STR_INIT("invalid"),   STR_INIT("rejected"),
    STR_INIT("expired"), STR_INIT("cancelled"), STR_INIT("checking"),  STR_INIT("queued"),
    STR_INIT("running"),
};

// clang-format off
#define K STR_INIT
static const struct str kinds[] = {
    K("request"), K("request.received"), K("request.recovered"), K("request.repeated"),
        K("request.withdrawn"), K("request.checking"), K("request.decided"), K("request.pending"),
        K("request.finished"), K("request.reported"), K("request.erased"),
    K("approval"), K("approval.given"), K("approval.denied"), K("approval.rechecked"),
        K("approval.preview_changed"), K("approval.terms_changed"),
    K("grant"), K("grant.given"), K("grant.used"), K("grant.revoked"),
    K("changes"), K("changes.listed"), K("changes.undo_asked"),
    K("job"), K("job.queued"), K("job.claimed"), K("job.stale"), K("job.lapsed"),
        K("job.interrupted"), K("job.stopping"), K("job.outcome_ignored"),
    K("side_job"), K("side_job.created"),
    K("message"), K("message.forged"), K("message.unusable"),
    K("alert"), K("alert.raised"),
    K("agent"), K("agent.frozen"), K("agent.unfrozen"), K("agent.unmarked"),
        K("agent.token_issued"), K("agent.tokens_revoked"),
    K("session"), K("session.task"),
    K("executor"), K("executor.enrolled"), K("executor.revoked"),
    K("signin"), K("signin.succeeded"), K("signin.failed"), K("signin.throttled"),
        K("signin.ended"),
    K("account"), K("account.added"), K("account.changed"), K("account.disabled"),
        K("account.enabled"), K("account.password_changed"), K("account.link_issued"),
        K("account.token_issued"), K("account.tokens_revoked"),
    K("audit"), K("audit.witnessed"), K("audit.recovered"), K("audit.erased"),
};
#undef K
// clang-format on

struct str_list query_statuses(bool of_requests)
{
    return (struct str_list){statuses, ARRAY_LEN(statuses) - (of_requests ? 0 : 3)};
}

struct str_list query_kinds(void)
{
    return (struct str_list){kinds, ARRAY_LEN(kinds)};
}

const char *query_field_name(size_t field)
{
    static const char *const others[] = {"text", "since", "until"};
    return field < FILTER_FACETS ? search_facet_name((enum facet)field)
                                 : others[field - FILTER_FACETS];
}

struct str query_trim(struct str word)
{
    const struct str no_break_space = STR("\u00A0");
    for (;;) {
        word = str_trim(word);
        if (str_starts(word, no_break_space))
            word = str_skip(word, no_break_space.len);
        else if (str_ends(word, no_break_space))
            word = str_slice(word, 0, word.len - no_break_space.len);
        else
            return word;
    }
}

bool query_read_time(struct str word, int64_t *out, struct error *err)
{
    struct typed_time time = {0};
    if (!typed_time_parse(word, clock_now(), &time, err))
        return false;
    *out = time.at > 0 ? time.at : 1; /* 0 would mean that there is no bound */
    return true;
}

bool query_read_field(size_t field, struct str word, struct search_filter *filter,
                      struct error *err)
{
    if (word.len == 0)
        return true;
    if (word.len > WORD_BYTES || str_has(word, '\0') || !text_is_utf8(word))
        return fail(err, ERR_INVALID, "takes at most %d bytes of text", WORD_BYTES);
    if (field == QUERY_SINCE || field == QUERY_UNTIL)
        return query_read_time(word, field == QUERY_SINCE ? &filter->since : &filter->until, err);
    if (field == FACET_STATUS && !str_list_has(query_statuses(filter->of_requests), word))
        return fail(err, ERR_INVALID,
                    "takes the status of a %s: %spending, allowed, succeeded, failed, unknown, "
                    "denied, invalid, rejected, expired or cancelled",
                    filter->of_requests ? "request" : "result",
                    filter->of_requests ? "checking, queued, running, " : "");
    *(field == QUERY_TEXT ? &filter->text : &filter->facets[field]) = word;
    return true;
}

static struct str as_listed(struct str word, struct str_list choices)
{
    for (size_t i = 0; i < choices.count; i++)
        if (str_is_caseless(word, choices.items[i].ptr))
            return choices.items[i];
    return word;
}

bool query_refuse_slips(const struct search_filter *filter, const char **wrong, struct error *err)
{
    const struct str kind = filter->facets[FACET_KIND];
    if (kind.len && !str_list_has(query_kinds(), kind)) {
        *wrong = "kind";
        return fail(err, ERR_INVALID,
                    "takes a kind of event such as job.claimed, or a family such as job");
    }
    if (filter->until && filter->until < filter->since) {
        *wrong = "until";
        return fail(err, ERR_INVALID, "is earlier than the start");
    }
    return true;
}

bool query_read_filter(const struct str words[static QUERY_FIELDS], struct search_filter *filter,
                       const char **wrong, struct error *err)
{
    for (size_t i = 0; i < QUERY_FIELDS; i++) {
        struct str word = query_trim(words[i]);
        if (i == FACET_STATUS || i == FACET_KIND)
            word = as_listed(word, i == FACET_KIND ? query_kinds() : query_statuses(true));
        if (!query_read_field(i, word, filter, err)) {
            *wrong = query_field_name(i);
            return false;
        }
    }
    /* Nothing lies between a time and itself, so that means the day or the second that it names. */
    struct typed_time until = {0};
    if (filter->until && filter->until == filter->since &&
        typed_time_parse(query_trim(words[QUERY_UNTIL]), 0, &until, err))
        filter->until += until.length_ms;
    return query_refuse_slips(filter, wrong, err);
}

bool query_read_of(struct str word, struct search_filter *filter, struct error *err)
{
    word = query_trim(word);
    if (word.len == 0)
        return true;
    filter->of_requests = str_is_caseless(word, "requests");
    return filter->of_requests || str_is_caseless(word, "events") ||
           fail(err, ERR_INVALID, "takes requests or events");
}

bool query_read_grouping(struct str word, const struct search_filter *filter, struct grouping *out,
                         struct error *err)
{
    *out = (struct grouping){0};
    word = query_trim(word);
    for (unsigned seen = 0; word.len;) {
        struct str name = {0};
        str_cut(word, ',', &name, &word);
        unsigned facet = 0;
        while (facet < FACETS && !str_is_caseless(str_trim(name), search_facet_name(facet)))
            facet++;
        if (facet == FACETS || seen >> facet & 1)
            return fail(err, ERR_INVALID,
                        "takes any of agent, session, tool, status, rule, approver, actor, kind, "
                        "day and hour, each once, joined by commas");
        if (filter->of_requests && (facet == FACET_ACTOR || facet == FACET_KIND))
            return fail(err, ERR_INVALID, "takes %s only for events: a request may have several",
                        search_facet_name(facet));
        seen |= 1U << facet;
        out->facets[out->count++] = facet;
    }
    return true;
}
