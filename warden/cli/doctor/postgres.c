#include "warden/cli/doctor/doctor.h"
#include "warden/store/postgres_info.h"
#include "warden/store/roles.h"

enum { OLDEST_VERSION = 14 };

static void judge_tls(const struct postgres_info *info, struct findings *findings)
{
    if (info->is_local)
        findings_add(findings, "  tls", FINDING_HOLDS, "a Unix socket needs none");
    else if (info->is_verified)
        findings_add(findings, "  tls", FINDING_HOLDS, "its certificate and name are verified");
    else
        findings_add(findings, "  tls", FINDING_WEAK,
                     "%s. Add sslmode=verify-full and sslrootcert=FILE to the setting postgres",
                     info->has_tls ? "encrypted, but the server's name is not verified"
                                   : "not encrypted");
}

static void judge_role(struct store *store, struct findings *findings)
{
    struct error err = {0};
    CLEANUP(txn_end) struct txn txn = {0};
    bool may_rewrite = true;
    if (!txn_begin_snapshot(store, &txn, &err) || !roles_may_rewrite(&txn, &may_rewrite, &err))
        findings_add(findings, "  role", FINDING_FAILED, "%s", err.text);
    else if (may_rewrite)
        findings_add(findings, "  role", FINDING_WEAK,
                     "it can change the audit trail. `warden migrate` with the setting "
                     "postgres_owner sets up one that cannot");
    else
        findings_add(findings, "  role", FINDING_HOLDS, "it cannot change the audit trail");
}

static void judge_schema(const struct config *config, struct findings *findings)
{
    struct error err = {0};
    CLEANUP(store_freep) struct store *store = NULL;
    if (!store_open(config, STORE_EXPECT_CURRENT, &store, &err)) {
        findings_add(findings, "  schema", FINDING_FAILED, "%s", err.text);
        return;
    }
    findings_add(findings, "  schema", FINDING_HOLDS, "it is this warden's version");
    judge_role(store, findings);
    doctor_examine_teams(config, store, findings);
}

static void judge_durability(const struct postgres_info *info, struct findings *findings)
{
    if (info->lax_setting[0])
        findings_add(findings, "  commits", FINDING_WEAK,
                     "%s is off, so after a crash an action can run twice. Turn it on",
                     info->lax_setting);
    else
        findings_add(findings, "  commits", FINDING_HOLDS, "they are on disk before they count");
}

void doctor_examine_postgres(const struct config *config, struct findings *findings)
{
    struct error err = {0};
    struct postgres_info info;
    if (!postgres_info_read(config_text(config, "postgres"), &info, &err)) {
        findings_add(findings, "postgres", FINDING_FAILED, "%s", err.text);
        return;
    }
    const int major = info.version / 10000;
    if (major < OLDEST_VERSION)
        findings_add(findings, "postgres", FINDING_FAILED,
                     "it is version %d, and warden needs %d or later", major, OLDEST_VERSION);
    else if (info.is_standby)
        findings_add(findings, "postgres", FINDING_FAILED, "it is a standby, and takes no writes");
    else if (info.is_read_only)
        findings_add(findings, "postgres", FINDING_FAILED,
                     "it is set to be read-only, and takes no writes");
    else if (info.is_shared)
        findings_add(
            findings, "postgres", FINDING_FAILED,
            "it is behind a pooler in transaction or statement mode, and warden needs each "
            "connection to itself. Set PgBouncer's pool_mode to session, or connect directly");
    else
        findings_add(findings, "postgres", FINDING_HOLDS, "version %d answers", major);
    judge_tls(&info, findings);
    judge_durability(&info, findings);
    if (!info.is_shared) /* it would leave prepared statements on others' connections */
        judge_schema(config, findings);
}
