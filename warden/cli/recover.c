/* warden recover - make a database that was restored, or has lost commits, fit to serve again. */
#include "warden/audit/checkpoint_signer.h"
#include "warden/audit/checkpoints.h"
#include "warden/audit/gap.h"
#include "warden/audit/verify_database.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/database.h"
#include "warden/recovery/lost_commits.h"
#include "warden/recovery/reconcile.h"
#include "warden/store/recovery.h"

#include <inttypes.h>
#include <unistd.h>

static const char usage[] =
    "usage: warden recover [--restored] [--checkpoints FILE] [--config FILE]\n"
    "\n"
    "Run it after a restore, or a fail-over that lost commits, with all wardens stopped. Requests\n"
    "that are open or forgotten get the final result that is on Kafka, or else `unknown`, and "
    "never\n"
    "run again. Grants are revoked, and a signed record tells of the lost events.\n"
    "It changes nothing in a database that has lost nothing, and is safe to run again.\n"
    "\n"
    "  --restored          take the loss for certain. Give it if Kafka and the checkpoint files "
    "were\n"
    "                      lost or restored too, so that nothing is left to show it\n"
    "  --checkpoints FILE  a warden's checkpoint file; repeat it for each. The default is the\n"
    "                      setting checkpoint_file. The topic is read too\n"
    "  --config FILE       a warden's settings, with its rules and signing_key\n"
    "\n"
    "Example: warden recover --config /etc/warden/warden.yaml\n";

static const char advice[] =
    "Whatever else was changed after the backup is undone. Before you start the wardens:\n"
    "  - revoke again the tokens, accounts and executors' keys that were revoked since;\n"
    "  - freeze again the agents that were frozen since;\n"
    "  - mind that limits have forgotten what was spent since.";

struct recovery {
    bool restored;
    struct database db;
    struct service service; /* as much of it as the checkpoint signer needs */
    struct arena arena;
    struct installation installation;
    struct str own_file;
    struct str_list files;
    struct verify_report report;
    struct checkpoint_index index;
};

static void release_recovery(struct recovery *recovery)
{
    checkpoint_index_close(&recovery->index);
    checkpoint_signer_free(recovery->service.signer);
    sign_key_wipe(&recovery->service.key);
    database_close(&recovery->db);
    arena_release(&recovery->arena);
}

static bool load_settings(struct recovery *recovery, const char *config_path, struct error *err)
{
    struct database *db = &recovery->db;
    const char *required = NULL;
    if (!config_load(config_path, &db->config, err) || !database_load_rules(db, err) ||
        !config_require(db->config, "kafka", &required, err) ||
        !config_require(db->config, "signing_key", &required, err) ||
        !sign_key_load(required, &recovery->service.key, err))
        return false;
    recovery->service.config = db->config;
    recovery->installation = (struct installation){db->config, db->rules, {0}};
    recovery->own_file = str_from(config_text(db->config, "checkpoint_file"));
    if (!recovery->files.count && recovery->own_file.len &&
        access(recovery->own_file.ptr, F_OK) == 0)
        recovery->files = (struct str_list){&recovery->own_file, 1};
    return checkpoints_list_keys(&recovery->arena, db->config, &recovery->service.key,
                                 &recovery->installation.keys, err);
}

static bool read_checkpoints(struct recovery *recovery, struct error *err)
{
    checkpoint_index_open_for_lengths(&recovery->index, recovery->installation.keys,
                                      &recovery->report);
    for (size_t i = 0; i < recovery->files.count; i++)
        if (!checkpoints_read_file(&recovery->index, recovery->files.items[i].ptr, CHECKPOINTS_ALL,
                                   err))
            return false;
    bool exists = false;
    return checkpoints_read_topic(&recovery->index, recovery->db.config, &exists, err);
}

static bool examine(struct recovery *recovery, struct lost_commits *loss, int64_t *events,
                    struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    return read_checkpoints(recovery, err) && txn_begin(recovery->db.store, &txn, err) &&
           verify_database_read_gaps(&txn, &recovery->index, err) &&
           gap_count(&txn, &recovery->index, events, err) &&
           lost_commits_find_locally(&txn, &recovery->installation, recovery->files, loss, err) &&
           (loss->symptom[0] ||
            lost_commits_find_on_kafka(&txn, &recovery->installation, loss, err));
}

static bool finish(struct recovery *recovery, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    return txn_begin(recovery->db.store, &txn, err) &&
           gap_record(&txn, &recovery->index, &recovery->service.key, err) &&
           recovery_end(&txn, err) && txn_commit(&txn, err);
}

static bool reconcile(struct recovery *recovery, const struct lost_commits *loss, struct error *err)
{
    printf("The database has lost commits: %s.\n", loss->symptom);
    struct reconcile_counts done = {0};
    if (!reconcile_requests(recovery->db.store, &recovery->installation, &done, err))
        return false;
    printf("Requests that it had forgotten: %" PRId64 ".\n"
           "Ended with the result that is on Kafka: %" PRId64 ".\n"
           "Ended as unknown: %" PRId64 ".\n"
           "Grants revoked: %zu.\n",
           done.forgotten, done.from_kafka, done.unknown, done.grants);
    return true;
}

static bool recover(struct recovery *recovery, struct error *err)
{
    struct database *db = &recovery->db;
    struct service *service = &recovery->service;
    struct lost_commits loss = {0};
    int64_t events = 0;
    if (!store_open(db->config, STORE_EXPECT_CURRENT, &db->store, err) ||
        !examine(recovery, &loss, &events, err))
        return false;
    if (!loss.symptom[0] && recovery->restored)
        snprintf(loss.symptom, sizeof loss.symptom, "it was restored from a backup");
    if (!loss.symptom[0] && !events) {
        puts("The database has lost nothing, so nothing was changed.");
        return true;
    }
    /* If only older events are missing, wardens have served since, and what is open is theirs. */
    service->store = db->store;
    if (!checkpoint_signer_new(db->config, &service->signer, err) ||
        (loss.symptom[0] && !reconcile(recovery, &loss, err)) || !finish(recovery, err) ||
        !checkpoint_signer_witness(service, err))
        return false;
    checkpoint_signer_finish(service);
    printf("Signed events recorded as lost: %" PRId64 ".\n", events);
    if (loss.symptom[0])
        puts(advice);
    return true;
}

int cmd_recover(int argc, char **argv)
{
    struct option_list files = {0};
    bool restored = false;
    const struct option_spec own[] = {
        {"checkpoints", .list = &files}, {"restored", .given = &restored}, {0}};
    const struct args args = args_parse(usage, own, 0, 0, argc, argv);

    struct error err = {0};
    CLEANUP(release_recovery)
    struct recovery recovery = {
        .restored = restored, .arena = arena_with_limit(MIB), .files = {files.items, files.count}};
    if (!load_settings(&recovery, args.config_path, &err))
        return options_fail(EXIT_USAGE, &err);
    return recover(&recovery, &err) ? EXIT_DONE : options_fail(EXIT_NOT_DONE, &err);
}
