/* warden audit erase - erase the content of one request, or of all that a search finds. */
#include "common/clock.h"
#include "warden/audit/checkpoints.h"
#include "warden/audit/erase.h"
#include "warden/audit/query.h"
#include "warden/cli/audit_filter_help.h"
#include "warden/cli/commands.h"
#include "warden/cli/database.h"
#include "warden/store/audit.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

static const char usage[] =
    "usage: warden audit erase ID [--agent NAME] [--reason TEXT] [--dry-run]\n"
    "       warden audit erase FILTER... [--reason TEXT] [--dry-run]\n"
    "\n"
    "Erases for good what a request said and what it gave, from every table. The trail still "
    "shows\n"
    "that it was made and how it ended, and still verifies. It needs the settings postgres_owner\n"
    "and signing_key.\n"
    "\n"
    "  ID             as for `warden audit show`\n"
    "  FILTER         erases each request with an event that matches. Names are taken to the\n"
    "                 letter here, and --text also finds sensitive values\n"
    "  --reason TEXT  goes on the record, so leave out what is being erased\n"
    "  --dry-run      only count\n"
    "  --config FILE  the settings\n" AUDIT_FILTER_HELP "\n"
    "Example: warden audit erase --agent support --session s-17 --reason 'ticket 4711'\n";

enum { PAGE = 1000, AT_ONCE = 10000, SENDING_MS = 10000, PAUSE_MS = 50 };

struct erasing {
    struct database db;
    struct sign_key key;
    struct arena arena;
    struct eraser eraser;
    bool is_dry_run;
    int64_t began;

    /* What was found. */
    struct str *requests;
    size_t request_count;
    struct event_numbers events;

    int64_t open;
};

static void release_erasing(struct erasing *e)
{
    database_close(&e->db);
    sign_key_wipe(&e->key);
    arena_release(&e->arena);
}

static bool add_request(struct erasing *e, struct str id, struct error *err)
{
    if (e->request_count && str_equal(e->requests[e->request_count - 1], id))
        return true;
    struct str *added = ARENA_PUSH(&e->arena, e->requests, e->request_count, err);
    return added && arena_copy(&e->arena, id, added, err);
}

static bool add_event(const struct stored_event *stored, void *context, struct error *err)
{
    struct erasing *e = context;
    if (stored->event.request.len)
        return add_request(e, stored->event.request, err);
    if (!chain_may_erase(&stored->event) || stored->event.erased.len)
        return true;
    int64_t *added = ARENA_PUSH(&e->arena, e->events.items, e->events.count, err);
    if (added)
        *added = stored->number;
    return added;
}

static bool find_matches(struct erasing *e, const struct search_filter *filter, struct error *err)
{
    struct search_range range = SEARCH_ALL;
    for (range.oldest_first = true; !search_is_over(&range);) {
        CLEANUP(txn_end) struct txn txn = {0};
        struct event_numbers found = {0};
        if (!txn_begin_snapshot(e->db.store, &txn, err) ||
            !search_find(&txn, filter, &range, PAGE, &found, err) ||
            !stored_event_each(&txn, found, add_event, e, err))
            return false;
    }
    return true;
}

static bool find(struct erasing *e, const char *name, const struct search_filter *filter,
                 struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct str_list ids = {0};
    if ((!name && !find_matches(e, filter, err)) || !txn_begin_snapshot(e->db.store, &txn, err) ||
        !pruning_check_role(&txn, err) ||
        !(name ? erasure_find_named(&txn, str_from(name), filter->facets[FACET_AGENT], &ids, err)
               : erasure_find_pruned(&txn, filter, &ids, err)))
        return false;
    e->began = txn.now + 1;
    if (name && ids.count == 0)
        return fail(err, ERR_INVALID, "there is no request \"%s\"; see `warden audit list`", name);
    if (name && ids.count > 1)
        return fail(err, ERR_INVALID, "%zu agents have a request \"%s\"; choose one with --agent",
                    ids.count, name);
    for (size_t i = 0; i < ids.count; i++)
        if (!add_request(e, ids.items[i], err))
            return false;
    e->request_count = str_sort(e->requests, e->request_count).count;
    return true;
}

/* A warden keeps what it has just sent for a moment. */
static bool await_sending(const struct erasing *e, struct txn *txn, const struct erasure_plan *plan,
                          struct error *err)
{
    for (const int64_t end = clock_monotonic_ms() + SENDING_MS;; clock_sleep(PAUSE_MS)) {
        bool is_unsent = false;
        if (!erasure_is_unsent(txn, plan, e->began, &is_unsent, err))
            return false;
        if (!is_unsent)
            return true;
        if (clock_monotonic_ms() > end)
            return fail(err, ERR_RETRY,
                        "a result is still to be sent to Kafka; see that a warden runs and can "
                        "send it, and erase again");
    }
}

static bool erase_part(struct erasing *e, struct erasure_plan plan, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    int64_t number = 0, open = 0;
    if (!txn_begin(e->db.store, &txn, err) || !erasure_begin(&txn, &number, err) ||
        !erasure_complete(&txn, &plan, &open, err))
        return false;
    e->open += open;
    return (e->is_dry_run || await_sending(e, &txn, &plan, err)) &&
           erase_planned(&e->eraser, &txn, number, &plan, err) &&
           (e->is_dry_run || txn_commit(&txn, err));
}

static bool erase_found(struct erasing *e, struct error *err)
{
    for (size_t done = 0; done < MAX(e->request_count, e->events.count); done += AT_ONCE) {
        struct erasure_plan plan = {.before = ERASURE_ANY_AGE};
        if (done < e->request_count)
            plan.requests =
                (struct str_list){e->requests + done, MIN(e->request_count - done, AT_ONCE)};
        if (done < e->events.count)
            plan.events = (struct event_numbers){e->events.items + done,
                                                 MIN(e->events.count - done, AT_ONCE)};
        if (!erase_part(e, plan, err))
            return done ? fail_context(err, "only a part was erased") : false;
    }
    return true;
}

static bool read_filter(const char *const *words, const char *name, struct search_filter *filter,
                        struct error *err)
{
    size_t given = 0;
    for (size_t i = 0; i < QUERY_FIELDS; i++) {
        if (words[i] && !words[i][0]) /* an unset variable must not widen an erasure */
            return fail(err, ERR_INVALID, "--%s is empty", query_field_name(i));
        if (!query_read_field(i, str_from(words[i]), filter, err))
            return fail(err, ERR_INVALID, "--%s %s", query_field_name(i), err->text);
        given += words[i] && !(name && i == FACET_AGENT);
    }
    const char *wrong = NULL;
    if (!query_refuse_slips(filter, &wrong, err))
        return fail(err, ERR_INVALID, "--%s %s", wrong, err->text);
    if (name && given)
        return fail(err, ERR_INVALID, "give an ID or filters, not both");
    return name || given ||
           fail(err, ERR_INVALID, "say what to erase: an ID, or a filter such as --session");
}

static bool load_key(struct erasing *e, struct error *err)
{
    const char *path = NULL;
    e->eraser.key = &e->key;
    return config_require(e->db.config, "signing_key", &path, err) &&
           sign_key_load(path, &e->key, err) &&
           checkpoints_list_keys(&e->arena, e->db.config, &e->key, &e->eraser.keys, err);
}

static void report(const struct erasing *e)
{
    const struct erasure_counts *done = &e->eraser.done;
    printf("%s the content of %" PRId64 " request%s and %" PRId64 " event%s.\n",
           e->is_dry_run ? "This would erase" : "Erased", done->requests,
           done->requests == 1 ? "" : "s", done->events, done->events == 1 ? "" : "s");
    if (e->open)
        printf("Not erased: %" PRId64 " that %s still open. Deny or cancel %s, or wait, and erase "
               "again.\n",
               e->open, e->open == 1 ? "is" : "are", e->open == 1 ? "it" : "them");
}

int cmd_audit_erase(int argc, char **argv)
{
    CLEANUP(release_erasing) struct erasing e = {.arena = arena_with_limit(4096 * MIB)};
    const char *config_path = NULL, *reason = NULL, *words[QUERY_FIELDS] = {0};
    struct option_spec specs[QUERY_FIELDS + 4] = {{"config", .value = &config_path},
                                                  {"reason", .value = &reason},
                                                  {"dry-run", .given = &e.is_dry_run}};
    for (size_t i = 0; i < QUERY_FIELDS; i++)
        specs[3 + i] = (struct option_spec){.name = query_field_name(i), .value = &words[i]};
    const char *name = options_parse(&(struct options){usage, specs, 0, 1}, argc, argv)[0];

    struct error err = {0};
    struct search_filter filter = {.is_unmasked = true};
    e.eraser = (struct eraser){.actor = audit_shell_actor(), .reason = str_from(reason)};
    if (!read_filter(words, name, &filter, &err) || !config_load(config_path, &e.db.config, &err) ||
        !load_key(&e, &err))
        return options_fail(EXIT_USAGE, &err);
    if (!store_open_as_owner(e.db.config, STORE_EXPECT_CURRENT, &e.db.store, &err) ||
        !find(&e, name, &filter, &err) || !erase_found(&e, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    report(&e);
    return e.open ? EXIT_NOT_DONE : EXIT_DONE;
}
