#include "warden/store/audit.h"
#include "warden/model/mask.h"
#include "warden/store/audit_block.h"
#include "warden/store/audit_place.h"
#include "warden/store/connection.h"

#include <limits.h>
#include <pwd.h>
#include <unistd.h>

enum { CHAIN_ID_DIGITS = 16 };

static bool register_chain(struct txn *txn, struct chain_end *end, struct error *err)
{
    char host[HOST_NAME_MAX + 1] = "";
    if (gethostname(host, sizeof host - 1) != 0 || !str_is_name(str_from(host), "._-", sizeof host))
        host[0] = '\0';
    const struct str id = txn_random_hex(txn, CHAIN_ID_DIGITS);
    snprintf(end->id, sizeof end->id, "%.*s", STR_ARG(id));
    struct chain chain = {.id = str_from(end->id), .started_at = txn->now};
    struct rows newest = {0};
    if (!arena_printf(&txn->arena, &chain.writer, err, "%s:%d", host, getpid()) ||
        !SQL(txn, &newest, err,
             "SELECT id, length, head FROM audit_chains ORDER BY number DESC LIMIT 1"))
        return false;
    if (newest.count) {
        chain.after_chain = sql_text(&newest, 0, 0);
        chain.after_seq = sql_int(&newest, 0, 1);
        chain.after_hash = sql_text(&newest, 0, 2);
    }
    end->head = chain_origin(&chain);
    return SQL(txn, NULL, err,
               "INSERT INTO audit_chains (id, writer, started_at, after_chain, after_seq,"
               " after_hash, length, head) VALUES ($1, $2, from_ms($3), $4, $5, $6, 0, $7)",
               chain.id, chain.writer, SQL_INT(chain.started_at), chain.after_chain,
               SQL_INT(chain.after_seq), chain.after_hash, str_from(end->head.hex));
}

struct audit_subject audit_about(const struct request_row *row, struct str actor)
{
    return (struct audit_subject){.request = row->id,
                                  .agent = row->agent,
                                  .actor = actor,
                                  .session = row->session_id,
                                  .tool = row->tool_name,
                                  .rule = row->rule,
                                  .approvers = row->decided_by,
                                  .sensitive = row->sensitive,
                                  .is_erased = row->is_erased};
}

bool audit_withholds_output(const struct request_row *row)
{
    return row->parent.len && (row->rule.len || row->binds); /* a code check has neither */
}

bool audit_kind_has_content(struct str kind)
{
    return str_is_among(kind, "request.received request.decided request.pending request.finished "
                              "request.reported side_job.created");
}

bool audit_reserve(struct txn *txn, struct str request, const struct buf *draft,
                   struct audit_place **out, struct error *err)
{
    struct audit_places *events = &txn->events;
    struct audit_place *place = *out = ARENA_NEW(&events->arena, struct audit_place, 1, err);
    if (!place)
        return false;
    place->event.request = request;
    place->draft = draft;
    *(events->last ? &events->last->next : &events->first) = place;
    events->last = place;
    events->unnumbered = events->unnumbered ?: place;
    return true;
}

bool audit_number_places(struct txn *txn, struct error *err)
{
    int64_t count = 0;
    for (const struct audit_place *place = txn->events.unnumbered; place; place = place->next)
        count++;
    struct rows rows = {0};
    if (count == 0)
        return true;
    if (!SQL_OFTEN(txn, &rows, err, "SELECT take_event_numbers($1)", SQL_INT(count)))
        return false;
    int64_t number = sql_int(&rows, 0, 0);
    for (struct audit_place *place = TAKE(txn->events.unnumbered); place; place = place->next)
        place->number = number++;
    return true;
}

/* Leaves event->masked empty if there is nothing to hide. Its digest has no salt, so the nonce is
 * what keeps it from being guessed once it is erased. */
static bool mask_event(struct txn *txn, struct arena *scratch, const struct audit_subject *subject,
                       struct event *event, struct error *err)
{
    struct str shown = event->payload;
    if (!mask_members(scratch, subject->withheld, &shown, err) ||
        !mask_json(scratch, subject->sensitive, &shown, err))
        return false;
    if (shown.ptr == event->payload.ptr || str_equal(shown, event->payload))
        return true;
    const struct str nonce = txn_random_hex(txn, BLOCK_SALT_DIGITS);
    return arena_printf(scratch, &event->masked, err, "%.*s,\"nonce\":\"%.*s\"}",
                        STR_ARG(str_slice(shown, 0, shown.len - 1)), STR_ARG(nonce));
}

bool audit_fill(struct txn *txn, struct audit_place *place, const char *kind,
                struct audit_subject subject, const struct buf *payload, struct error *err)
{
    /* A newline would let one field pass for two in the hash. */
    const struct str names[] = {subject.request, subject.agent, subject.actor,
                                subject.session, subject.tool,  subject.rule};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (str_has(names[i], '\n'))
            return fail(err, ERR_INVALID, "a name for the audit trail holds a newline");

    struct event event = {.kind = str_from(kind),
                          .request = subject.request,
                          .agent = subject.agent,
                          .actor = subject.actor,
                          .session = subject.session,
                          .tool = subject.tool,
                          .status = subject.status,
                          .rule = subject.rule,
                          .payload = STR("{}")};
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(BULK_BYTES);
    if (subject.is_erased)
        event.payload = STR(ERASED_PAYLOAD);
    else if (payload && !buf_finish(payload, &event.payload, err))
        return fail_context(err, "the audit event %s", kind);
    if (!mask_event(txn, &scratch, &subject, &event, err))
        return fail_context(err, "masking the audit event %s", kind);
    if (subject.approvers.count && !sql_join(txn, subject.approvers, &event.approvers, err))
        return false;

    struct str *const borrowed[] = {&event.kind,      &event.request, &event.agent,  &event.actor,
                                    &event.session,   &event.tool,    &event.status, &event.rule,
                                    &event.approvers, &event.masked,  &event.payload};
    for (size_t i = 0; i < ARRAY_LEN(borrowed); i++) {
        if (borrowed[i]->len && !audit_block_can_hold(*borrowed[i]))
            return fail(err, ERR_INVALID, "the audit event %s holds a control character", kind);
        if (borrowed[i]->len && !arena_copy(&txn->events.arena, *borrowed[i], borrowed[i], err))
            return false;
    }
    place->event = event;
    place->draft = NULL;
    return true;
}

bool audit_add(struct txn *txn, const char *kind, struct audit_subject subject,
               const struct buf *payload, struct error *err)
{
    struct audit_place *place = NULL;
    return audit_reserve(txn, subject.request, NULL, &place, err) &&
           audit_fill(txn, place, kind, subject, payload, err);
}

static void add_to_chain(struct txn *txn, const struct audit_place *place,
                         struct block_writer *blocks)
{
    struct chain_end *end = &txn->connection->draft;
    struct stored_event stored = {.number = place->number, .event = place->event};
    stored.event.chain = str_from(end->id);
    stored.event.seq = ++end->length;
    stored.event.at = txn->now;
    stored.event.salt = txn_random_hex(txn, BLOCK_SALT_DIGITS);
    end->head = chain_link(str_from(end->head.hex), &stored.event);
    stored.hash = str_from(end->head.hex);
    block_writer_add(blocks, &stored);
}

static void add_to_index(const struct audit_place *place, struct buf *index)
{
    bulk_row(index, place->number ? 3 : 2);
    if (place->number)
        bulk_int(index, place->number);
    bulk_bool(index, audit_kind_has_content(place->event.kind));
    bulk_text(index, place->event.request);
}

bool audit_flush(struct txn *txn, struct error *err)
{
    struct chain_end *end = &txn->connection->draft;
    if (!txn->events.first)
        return true;
    /* Only Postgres needs the number of a lone event, so we do not wait for it. */
    const bool is_lone = !txn->events.first->next && txn->events.unnumbered;
    if ((!end->id[0] && !register_chain(txn, end, err)) ||
        !(is_lone ? SQL_OFTEN(txn, NULL, err, "SELECT take_event_numbers(1)")
                  : audit_number_places(txn, err)))
        return false;
    CLEANUP(block_writer_release) struct block_writer blocks = block_writer_new();
    CLEANUP(buf_release) struct buf index = buf_with_limit(BULK_BYTES);
    for (const struct audit_place *place = txn->events.first; place; place = place->next) {
        if (place->event.kind.len == 0)
            return fail(err, ERR_INTERNAL, "an audit event was begun and not written");
        add_to_chain(txn, place, &blocks);
        if (!place->is_named_by_row)
            add_to_index(place, &index);
    }
    return block_writer_insert(txn, &blocks, err) &&
           bulk_insert(txn,
                       is_lone ? "audit_index (has_content, request)"
                               : "audit_index (number, has_content, request)",
                       &index, err) &&
           SQL_OFTEN(txn, NULL, err, "UPDATE audit_chains SET length = $2, head = $3 WHERE id = $1",
                     str_from(end->id), SQL_INT(end->length), str_from(end->head.hex));
}

struct str audit_shell_actor(void)
{
    static char actor[80];
    const struct passwd *user = getpwuid(getuid());
    if (user && str_is_name(str_from(user->pw_name), "_.@-", 64))
        snprintf(actor, sizeof actor, "shell:%s", user->pw_name);
    else
        snprintf(actor, sizeof actor, "shell:%u", getuid());
    return str_from(actor);
}
