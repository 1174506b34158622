#include "warden/intake/judged_request.h"
#include "warden/policy/sensitive.h"

static void release_entry(void *object)
{
    struct judged_request *entry = object;
    received_event_release(&entry->event);
    arena_release(&entry->arena);
}

static bool parse(struct judged_request *entry, struct error *why)
{
    struct request *request = &entry->request;
    const bool parsed = request_parse(&entry->arena, entry->submission->raw.body, request, why);
    const struct str tied = entry->submission->session, named = request->session_id;
    if (tied.len) /* even if it is malformed, so that the answer is this session's to read */
        request->session_id = tied;
    request->session_is_tied = tied.len > 0;
    request->tools = entry->submission->tools;
    request->caller.in_cell = entry->submission->in_cell;
    if (!parsed)
        return false;
    /* A hook passes on its agent's name for the session, and cannot know of the token's. */
    if (named.len && !request->caller.runs && !str_equal(named, request->session_id))
        return fail(why, ERR_INVALID,
                    "your token is tied to the session \"%.*s\"; leave \"session_id\" out",
                    STR_ARG(tied));
    if (entry->submission->replayable && !(request->request_id.len && request->has_issued_at))
        return fail(why, ERR_INVALID, "a signed request needs \"request_id\" and \"issued_at\"");
    return true;
}

/* Equal for requests that ask the same thing, however they were laid out or explained. */
static bool take_fingerprint(struct judged_request *entry, struct error *err)
{
    struct str asked = entry->submission->raw.body;
    CLEANUP(buf_release) struct buf text = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    if (entry->well_formed) {
        json_put_string(&text, NULL, entry->request.tool_name);
        json_put_string(&text, NULL, entry->request.session_id);
        json_put_sorted(&text, NULL, entry->request.parameters);
        caller_put(&text, &entry->request.caller);
        if (!buf_finish(&text, &asked, err))
            return false;
    }
    entry->fingerprint = DIGEST_OF_LINES(entry->well_formed ? STR("request") : STR("bytes"), asked);
    return true;
}

bool judged_request_make(struct arena *owner, const struct rules *rules,
                         const struct submission *submission, int64_t now,
                         struct judged_request *entry, struct error *err)
{
    *entry = (struct judged_request){.submission = submission,
                                     .arena = arena_with_limit(REQUEST_ARENA_BYTES)};
    if (!arena_own(owner, release_entry, entry, err))
        return false;

    struct error why = {0};
    entry->well_formed = parse(entry, &why);
    if (entry->well_formed) {
        entry->decision =
            policy_decide(rules, submission->agent, &entry->request, now, &entry->arena);
    } else if (why.kind != ERR_INVALID) {
        return fail(err, why.kind, "parsing a request: %s", why.text);
    } else {
        entry->decision.verdict = VERDICT_INVALID;
        entry->decision.rule_set = rules_digest(rules);
        if (!arena_copy(owner, str_from(why.text), &entry->decision.reason, err))
            return false;
    }

    entry->name = (struct request_name){submission->agent->name, entry->request.request_id};
    if (entry->name.request_id.len == 0)
        entry->name.request_id = str_from(submission->derived_id.text);
    return sensitive_find(&entry->arena, rules, submission->raw.body, &entry->request,
                          &entry->decision.action, &entry->sensitive, err) &&
           take_fingerprint(entry, err);
}

bool judged_request_repeats(const struct judged_request *entry, const struct request_row *row)
{
    const struct action *action = &entry->decision.action;
    /* A row has only the start of its fingerprint, and none after an erasure or a restore. */
    return str_starts(str_from(entry->fingerprint.hex), row->fingerprint) ||
           (action->json.len && str_is(row->digest, action->digest.hex));
}
