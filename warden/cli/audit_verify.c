/* warden audit verify, export and prune - the commands that read the signed checkpoints. */
#include "common/clock.h"
#include "common/log.h"
#include "warden/audit/checkpoints.h"
#include "warden/audit/export.h"
#include "warden/audit/prune.h"
#include "warden/audit/verify_database.h"
#include "warden/cli/commands.h"
#include "warden/cli/database.h"

#include <inttypes.h>
#include <unistd.h>

#define EVIDENCE_USAGE                                                                           \
    "  --key KEY           a public key of the wardens; repeat it for those of the past. The\n"  \
    "                      default is the setting audit_keys and the key of signing_key\n"       \
    "  --checkpoints FILE  a warden's checkpoint file; repeat it for each. The default is the\n" \
    "                      setting checkpoint_file. Where kafka is set, the topic is read too\n" \
    "  --config FILE       the settings\n"

/* What all three commands gather before they look at the trail. */
struct audit_check {
    const char *config_path;
    struct option_list keys, files;

    struct arena arena;
    struct database db;
    struct verify_report report;
    struct checkpoint_index index;
    struct error no_topic; /* why it was not read */
    bool topic_failed;
    const char *absent_file; /* the setting checkpoint_file, if it names none */
};

// clang-format off
#define CHECK_SPECS(check)                   \
    {"config", .value = &(check).config_path}, \
    {"key", .list = &(check).keys},            \
    {"checkpoints", .list = &(check).files}
// clang-format on

static void close_check(struct audit_check *check)
{
    checkpoint_index_close(&check->index);
    database_close(&check->db);
    arena_release(&check->arena);
}

static bool find_keys(struct audit_check *check, struct str_list *out, struct error *err)
{
    *out = (struct str_list){check->keys.items, check->keys.count};
    if (out->count)
        return true;
    *out = config_list(check->db.config, "audit_keys");
    const char *path = config_text(check->db.config, "signing_key");
    if (!path || access(path, R_OK) != 0) /* an auditor may share the settings, and not the key */
        return true;
    CLEANUP(sign_key_wipe) struct sign_key key = {0};
    return sign_key_load(path, &key, err) &&
           checkpoints_list_keys(&check->arena, check->db.config, &key, out, err);
}

static bool open_check(struct audit_check *check, struct error *err)
{
    check->arena = arena_with_limit(MIB);
    struct str_list keys;
    if (!config_load(check->config_path, &check->db.config, err) || !find_keys(check, &keys, err))
        return false;
    for (size_t i = 0; i < keys.count; i++)
        if (!sign_check_public(keys.items[i], err))
            return fail_context(err, check->keys.count ? "--key" : "audit_keys");
    return checkpoint_index_open(&check->index, keys, &check->report, err);
}

static bool read_named_files(struct audit_check *check, struct error *err)
{
    for (size_t i = 0; i < check->files.count; i++)
        if (!checkpoints_read_file(&check->index, check->files.items[i].ptr, CHECKPOINTS_ALL, err))
            return false;
    return true;
}

/* The file of the settings need not be on this machine. */
static bool read_checkpoints(struct audit_check *check, struct error *err)
{
    const struct config *config = check->db.config;
    const char *own = check->files.count ? NULL : config_text(config, "checkpoint_file");
    if (own && access(own, F_OK) != 0)
        check->absent_file = TAKE(own);
    if (!read_named_files(check, err) ||
        (own && !checkpoints_read_file(&check->index, own, CHECKPOINTS_ALL, err)))
        return false;
    bool exists = false;
    struct error why = {0};
    if (!config_text(config, "kafka"))
        error_set(&why, ERR_INVALID, "the setting kafka is not set");
    else
        check->topic_failed = !checkpoints_read_topic(&check->index, config, &exists, &why);
    if (check->topic_failed || !exists)
        check->no_topic = why;
    return true;
}

static bool open_trail(struct audit_check *check, struct error *err)
{
    struct database *db = &check->db;
    return read_checkpoints(check, err) && txn_begin_snapshot(db->store, &db->txn, err) &&
           verify_database_read_records(&db->txn, &check->index, err);
}

#define COUNTED(count) (count), (count) == 1 ? "" : "s"

static int64_t uncovered(const struct verify_report *report)
{
    return report->events - report->events_signed - report->events_witnessed;
}

static void print_coverage(const struct audit_check *check)
{
    const struct verify_report *report = &check->report;
    if (report->last_signed_at)
        printf("Signed: %" PRId64 " event%s, up to %s.\n", COUNTED(report->events_signed),
               clock_format(report->last_signed_at).text);
    if (report->events_witnessed)
        printf("Only witnessed: %" PRId64 " event%s of commands or of crashed wardens, unchanged "
               "since a warden saw them. No signature says who wrote them.\n",
               COUNTED(report->events_witnessed));
    if (report->events_pruned)
        printf("Pruned under signed records: %" PRId64 " earlier event%s.\n",
               COUNTED(report->events_pruned));
    if (report->events_erased)
        printf("Erased under signed records: the content of %" PRId64 " event%s.\n",
               COUNTED(report->events_erased));
    if (uncovered(report))
        printf("Not vouched for: %" PRId64 " event%s that no checkpoint covers.\n",
               COUNTED(uncovered(report)));
}

static void print_gaps(const struct checkpoint_index *index)
{
    for (const struct recorded_gap *gap = index->gaps; gap < index->gaps + index->gap_count; gap++)
        printf("Gap: a restore lost %" PRId64 " signed event%s, and any that were not signed yet. "
               "`warden recover` recorded that at %s.\n",
               COUNTED(gap->events), clock_format(gap->at).text);
    for (const struct chain_state *chain = index->chains; chain; chain = chain->next)
        if (chain->lost_to && str_is_name(chain->id, "", chain->id.len))
            printf("Lost: events %" PRId64 " to %" PRId64 " of chain %s.\n", chain->kept.length + 1,
                   chain->lost_to, chain->id.ptr);
}

static void print_report(const struct audit_check *check, const char *file)
{
    const struct verify_report *report = &check->report;
    const char *subject = file ? "The file" : "The audit trail";
    if (report->may_be_older_copy)
        puts("Checkpoints name more than the database has registered: it was cut back, or an "
             "older copy was restored. After a restore, run `warden recover`.");
    if (report->faults)
        printf("%s has %" PRId64 " fault%s", subject, COUNTED(report->faults));
    else
        printf("%s %s", subject, check->topic_failed ? "was checked only in part" : "verifies");
    printf(": %" PRId64 " event%s in %" PRId64 " chain%s", COUNTED(report->events),
           COUNTED(report->chains));
    if (!file)
        printf(", %" PRId64 " request%s", COUNTED(report->requests));
    puts(".");

    if (!report->faults)
        print_coverage(check);
    print_gaps(&check->index);
    if (report->ignored)
        printf("Ignored: %" PRId64 " line%s that no accepted key has signed.\n",
               COUNTED(report->ignored));
    if (check->absent_file)
        printf("Not read: the checkpoint file %s, which was not found.\n", check->absent_file);
    if (check->no_topic.text[0])
        printf("Not vouched for: what the checkpoints on Kafka would show; %s.\n",
               check->no_topic.text);
    if (!check->index.keys.count)
        puts("Not vouched for: who signed the checkpoints. Give the wardens' public key with --key "
             "or the setting audit_keys.");
}

int cmd_audit_verify(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden audit verify [FILE] [--key KEY] [--checkpoints FILE] [--strict]\n"
        "\n"
        "Checks every event against its hash chain and the signed checkpoints, and every request\n"
        "against its events. Prints each fault and what it could not vouch for, and exits with 0\n"
        "only if there is no fault. Wardens may keep running.\n"
        "With FILE it checks an export or an archive instead, and needs nothing but a key.\n"
        "\n" EVIDENCE_USAGE
        "  --strict            also fail without a key, or if no checkpoint covers some event\n"
        "\n"
        "example: warden audit verify --key ed25519:PUBLIC-KEY --checkpoints checkpoints.jsonl\n";
    CLEANUP(close_check) struct audit_check check = {0};
    bool strict = false;
    const struct option_spec specs[] = {CHECK_SPECS(check), {"strict", .given = &strict}, {0}};
    const char *file = options_parse(&(struct options){usage, specs, 0, 1}, argc, argv)[0];

    struct error err = {0};
    if (!open_check(&check, &err))
        return options_fail(EXIT_USAGE, &err);
    if (file && !check.index.keys.count) {
        log_error("a file proves nothing without the wardens' public key; give it with --key");
        return EXIT_USAGE;
    }
    struct database *db = &check.db;
    if (file ? !read_named_files(&check, &err) || !export_verify(file, &check.index, &err)
             : !store_open(db->config, STORE_EXPECT_CURRENT, &db->store, &err) ||
                   !open_trail(&check, &err) || !verify_database(&db->txn, &check.index, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    print_report(&check, file);
    const bool in_doubt = uncovered(&check.report) || !check.index.keys.count;
    return check.report.faults || check.topic_failed || (strict && in_doubt) ? EXIT_NOT_DONE
                                                                             : EXIT_DONE;
}

int cmd_audit_export(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden audit export [--key KEY] [--checkpoints FILE] [--config FILE]\n"
        "\n"
        "Prints the whole trail with its checkpoints, as JSON Lines. Sensitive values stay "
        "masked.\n"
        "`warden audit verify FILE --key KEY` checks it anywhere.\n"
        "\n" EVIDENCE_USAGE "\n"
        "example: warden audit export >trail.jsonl\n";
    CLEANUP(close_check) struct audit_check check = {.report.is_silent = true};
    const struct option_spec specs[] = {CHECK_SPECS(check), {0}};
    options_parse(&(struct options){usage, specs, 0, 0}, argc, argv);

    struct error err = {0};
    struct database *db = &check.db;
    if (!open_check(&check, &err))
        return options_fail(EXIT_USAGE, &err);
    if (!store_open(db->config, STORE_EXPECT_CURRENT, &db->store, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    puts(EXPORT_HEADING);
    check.index.copy = stdout;
    if (!open_trail(&check, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    if (check.topic_failed)
        return options_fail(EXIT_NOT_DONE, &check.no_topic);
    struct export export = {.out = stdout, .index = &check.index, .through = INT64_MAX};
    if (!export_trail(&db->txn, &export, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    puts(EXPORT_ENDING);
    if (check.report.ignored)
        log_warning("left out %" PRId64 " line%s that no accepted key has signed",
                    COUNTED(check.report.ignored));
    if (!check.report.last_signed_at)
        log_warning("no checkpoint was found, so nothing vouches for this export");
    return EXIT_DONE;
}

static bool read_before(const char *text, int64_t *before, struct error *err)
{
    int64_t span = 0;
    if (!clock_parse_span(str_from(text), &span, err))
        return clock_parse(str_from(text), before, err) ||
               fail(err, ERR_INVALID, "--before takes an age such as 90d, or an RFC 3339 time");
    *before = clock_now() - span;
    return true;
}

static bool load_pruning_key(const struct audit_check *check, struct sign_key *key,
                             struct error *err)
{
    const char *path = NULL;
    return config_require(check->db.config, "signing_key", &path, err) &&
           sign_key_load(path, key, err) &&
           (str_list_has(check->index.keys, str_from(key->public_text)) ||
            fail(err, ERR_INVALID, "the key of signing_key is not among those given with --key"));
}

int cmd_audit_prune(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden audit prune --before WHEN --archive FILE [--key KEY] [--checkpoints FILE]\n"
        "\n"
        "Verifies the trail, writes its oldest events to a new archive, and deletes them under a\n"
        "signed record. It needs the settings postgres_owner and signing_key.\n"
        "\n"
        "  --before WHEN       an age such as 90d, or an RFC 3339 time\n"
        "  --archive FILE      must not exist. It holds sensitive values unmasked\n" EVIDENCE_USAGE
        "\n"
        "example: warden audit prune --before 90d --archive trail-2026-09.jsonl\n";
    CLEANUP(close_check) struct audit_check check = {0};
    CLEANUP(sign_key_wipe) struct sign_key key = {0};
    struct prune prune = {.index = &check.index, .key = &key};
    const char *before = NULL;
    const struct option_spec specs[] = {
        CHECK_SPECS(check),
        {"before", .value = &before, .required = true},
        {"archive", .value = &prune.archive, .required = true},
        {0},
    };
    options_parse(&(struct options){usage, specs, 0, 0}, argc, argv);

    struct error err = {0};
    struct database *db = &check.db;
    if (!read_before(before, &prune.before, &err) || !open_check(&check, &err) ||
        !load_pruning_key(&check, &key, &err))
        return options_fail(EXIT_USAGE, &err);
    if (!store_open_as_owner(db->config, STORE_EXPECT_CURRENT, &db->store, &err) ||
        !read_checkpoints(&check, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    if (check.topic_failed)
        return options_fail(EXIT_NOT_DONE, &check.no_topic);
    prune.store = db->store;
    prune.spare_unsent = config_flag(db->config, "audit_topic");
    if (!prune_run(&prune, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    if (prune.events)
        printf("Archived and pruned %" PRId64 " event%s, with %" PRId64 " request%s.\n",
               COUNTED(prune.events), COUNTED(prune.requests));
    else
        puts("No event is that old and out of use, so nothing was pruned.");
    return EXIT_DONE;
}
