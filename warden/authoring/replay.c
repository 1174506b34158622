#include "warden/authoring/replay.h"

#include "common/clock.h"
#include "common/document.h"
#include "common/text.h"
#include "warden/authoring/simulation.h"
#include "warden/model/mask.h"
#include "warden/policy/sensitive.h"
#include "warden/policy/stateful/config.h"

#include <inttypes.h>

enum { NAME_SHOWN_BYTES = 128, PARAMETERS_SHOWN_BYTES = 300 };

static const struct {
    const char *name, *heading;
} changes[REPLAY_CHANGES] = {
    [REPLAY_LOOSENED] = {"loosened", "Loosened"},
    [REPLAY_UNDECIDED] = {"undecided",
                          "Undecided, for lack of a check of the code or a change set"},
    [REPLAY_TIGHTENED] = {"tightened", "Tightened"},
    [REPLAY_RECLASSED] = {"reclassed", "Refused as before, in another way"},
};

struct run {
    struct replay *replay;
    struct simulation draft, old;
    FILE *spools[REPLAY_CHANGES];
};

struct change {
    enum replay_change kind;
    const struct past_request *past;
    struct decision then, now;
    struct str parameters; /* JSON */
};

static void run_end(struct run *run)
{
    simulation_end(&run->draft);
    simulation_end(&run->old);
    for (size_t i = 0; i < REPLAY_CHANGES; i++)
        if (run->spools[i])
            (void)fclose(run->spools[i]);
}

static const char *verdict_of(const struct decision *decision)
{
    return decision_needs_trial(decision) ? "undecided" : verdict_name(decision->verdict);
}

static void put_verdict(struct doc out, const struct decision *decision)
{
    doc_text(out, "verdict", verdict_of(decision));
    doc_optional(out, "rule", decision->rule);
    if (!decision_needs_trial(decision))
        doc_optional(out, "reason", decision->reason);
}

static void add_json(struct buf *out, const struct change *change)
{
    const struct past_request *past = change->past;
    CLEANUP(doc_release) struct doc root = doc_new_object(out->limit);
    doc_text(root, "change", changes[change->kind].name);
    doc_string(root, "id", past->id);
    doc_text(root, "at", clock_format(past->at).text);
    doc_string(root, "agent", past->agent);
    doc_string(root, "tool_name", past->request.tool_name);
    doc_raw(root, "parameters", change->parameters);
    if (past->has_status)
        doc_text(root, "status", status_name(past->status));
    put_verdict(doc_object(root, "old"), &change->then);
    put_verdict(doc_object(root, "new"), &change->now);
    doc_write(root, out);
    buf_add_byte(out, '\n');
}

static void add_cut(struct buf *out, struct str text, size_t max_len)
{
    text_add_visible(out, text_prefix(text, max_len), TEXT_ONE_LINE);
    buf_add_text(out, text.len > max_len ? "..." : "");
}

static void add_verdict(struct buf *out, const struct decision *decision)
{
    buf_add_text(out, verdict_of(decision));
    if (decision->rule.len > 0) {
        buf_add_text(out, " (");
        add_cut(out, decision->rule, NAME_SHOWN_BYTES);
        buf_add_byte(out, ')');
    }
}

static void add_readable(struct buf *out, const struct change *change)
{
    const struct past_request *past = change->past;
    buf_add_text(out, "  ");
    add_verdict(out, &change->then);
    buf_add_text(out, " -> ");
    add_verdict(out, &change->now);
    if (past->has_status && past->status == STATUS_REJECTED)
        buf_add_text(out, ", and a person REJECTED it");
    buf_printf(out, "\n      %s  %.*s  ", clock_format(past->at).text, STR_ARG(past->id));
    add_cut(out, past->agent, NAME_SHOWN_BYTES);
    buf_add_text(out, "\n      ");
    add_cut(out, past->request.tool_name, NAME_SHOWN_BYTES);
    buf_add_byte(out, ' ');
    add_cut(out, change->parameters, PARAMETERS_SHOWN_BYTES);
    if (change->now.rule.len == 0 && !decision_needs_trial(&change->now)) {
        buf_add_text(out, "\n      ");
        add_cut(out, change->now.reason, PARAMETERS_SHOWN_BYTES);
    }
    buf_add_byte(out, '\n');
}

static bool spool(struct run *run, const struct change *change, struct error *err)
{
    CLEANUP(buf_release) struct buf out = buf_with_limit(16 * MIB);
    struct str text;
    (run->replay->as_json ? add_json : add_readable)(&out, change);
    if (!buf_finish(&out, &text, err))
        return false;
    run->replay->counts[change->kind]++;
    FILE **file = &run->spools[change->kind];
    return ((*file || (*file = tmpfile())) && fwrite(text.ptr, 1, text.len, *file) == text.len) ||
           fail_errno(err, "cannot write a temporary file");
}

static bool old_decision(struct run *run, const struct past_request *past, struct arena *arena,
                         struct decision *out, struct error *err)
{
    if (run->old.rules)
        return simulation_next(&run->old, past, (struct evidence){0}, arena, out, err);
    *out = (struct decision){.verdict = past->verdict, .rule = past->rule};
    return past->has_verdict ||
           fail(err, ERR_INVALID,
                "%.*s has no \"verdict\" to compare with; name the old rules with --rules",
                STR_ARG(past->id));
}

/* Masks what any of the rules call sensitive: those of its time, the old ones or the draft. */
static bool redact(const struct run *run, struct arena *arena, struct change *change,
                   struct error *err)
{
    const struct request *request = &change->past->request;
    CLEANUP(buf_release) struct buf parameters = buf_with_limit(8 * REQUEST_MAX_BYTES);
    json_put_value(&parameters, NULL, request->parameters);
    struct str sensitive = change->past->sensitive, by_old = {0}, by_draft = {0};
    return arena_copy_buf(arena, &parameters, &change->parameters, err) &&
           (!run->old.rules || sensitive_find(arena, run->old.rules, STR(""), request,
                                              &change->then.action, &by_old, err)) &&
           sensitive_find(arena, run->draft.rules, STR(""), request, &change->now.action, &by_draft,
                          err) &&
           mask_join(arena, by_old, &sensitive, err) &&
           mask_join(arena, by_draft, &sensitive, err) &&
           mask_parameters(arena, sensitive, &change->parameters, err) &&
           mask_text(arena, sensitive, &change->then.reason, err) &&
           mask_text(arena, sensitive, &change->now.reason, err);
}

static bool compare(const struct past_request *past, struct arena *arena, void *context,
                    struct error *err)
{
    struct run *run = context;
    struct change change = {.past = past};
    if (!old_decision(run, past, arena, &change.then, err) ||
        !simulation_next(&run->draft, past, (struct evidence){0}, arena, &change.now, err))
        return false;
    const int loosening = simulation_loosening(change.then.verdict, change.now.verdict);
    if (decision_needs_trial(&change.then) || decision_needs_trial(&change.now))
        change.kind = REPLAY_UNDECIDED;
    else if (change.then.verdict == change.now.verdict)
        return true;
    else
        change.kind = loosening > 0   ? REPLAY_LOOSENED
                      : loosening < 0 ? REPLAY_TIGHTENED
                                      : REPLAY_RECLASSED;
    return redact(run, arena, &change, err) && spool(run, &change, err);
}

static bool print_spool(FILE *file, struct error *err)
{
    if (fseeko(file, 0, SEEK_SET) != 0)
        return fail_errno(err, "cannot write a temporary file");
    char block[BUFSIZ];
    for (size_t len; (len = fread(block, 1, sizeof block, file)) > 0;)
        if (fwrite(block, 1, len, stdout) != len)
            return fail_errno(err, "cannot write the changes");
    return !ferror(file) || fail_errno(err, "cannot read a temporary file");
}

static void print_summary(const struct replay *replay, int64_t total)
{
    printf("%" PRId64 " replayed:", total);
    for (size_t i = 0; i < REPLAY_CHANGES; i++) {
        if (replay->counts[i] > 0 || i == REPLAY_LOOSENED || i == REPLAY_TIGHTENED)
            printf(" %" PRId64 " %s,", replay->counts[i], changes[i].name);
        total -= replay->counts[i];
    }
    printf(" %" PRId64 " unchanged\n", total);
}

bool replay_run(struct replay *replay, struct request_log *log, struct error *err)
{
    CLEANUP(run_end)
    struct run run = {replay, .draft.rules = replay->draft, .old.rules = replay->old};
    log->wants_sources = rules_stateful_config(replay->draft)->sources ||
                         (replay->old && rules_stateful_config(replay->old)->sources);
    if (!request_log_each(log, "replaying", compare, &run, err))
        return false;
    for (size_t i = 0; i < REPLAY_CHANGES; i++) {
        if (!run.spools[i])
            continue;
        if (!replay->as_json)
            printf("%s: %" PRId64 "\n", changes[i].heading, replay->counts[i]);
        if (!print_spool(run.spools[i], err))
            return false;
        if (!replay->as_json)
            putchar('\n');
    }
    if (!replay->as_json)
        print_summary(replay, log->count);
    return fflush(stdout) == 0 || fail_errno(err, "cannot write the changes");
}
