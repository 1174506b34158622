/* Whether each team of the rules has somebody who could approve, and a Slack channel. */
#include "warden/cli/doctor/doctor.h"
#include "warden/store/accounts.h"

static bool is_first_of_team(const struct rules *rules, size_t index)
{
    const struct str team = rules_agent_at(rules, index)->team;
    for (size_t i = 0; team.len && i < index; i++)
        if (str_equal(rules_agent_at(rules, i)->team, team))
            return false;
    return team.len;
}

static void judge_channel(const struct config *config, struct str team, struct findings *findings)
{
    const struct node *channels = config_map(config, "slack.channels");
    if ((config_text(config, "slack.channel") || config_text(config, "slack.webhook_url")) &&
        !(channels && node_get(channels, team.ptr)))
        findings_add(findings, "team", FINDING_WEAK,
                     "%s is not in `slack.channels`, so everybody in the common channel reads "
                     "what it is asked",
                     team.ptr);
}

/* A faulty rule file is for --pools to report. */
void doctor_examine_teams(const struct config *config, struct store *store,
                          struct findings *findings)
{
    struct error err = {0};
    CLEANUP(rules_freep) struct rules *rules = NULL;
    if (!config_text(config, "rules") || !rules_load(config_text(config, "rules"), &rules, &err))
        return;
    CLEANUP(txn_end) struct txn txn = {0};
    struct account *accounts = NULL;
    size_t count = 0;
    if (!txn_begin_snapshot(store, &txn, &err) || !accounts_list(&txn, &accounts, &count, &err)) {
        findings_add(findings, "team", FINDING_FAILED, "%s", err.text);
        return;
    }
    for (size_t i = 0; i < rules_agent_count(rules); i++) {
        if (!is_first_of_team(rules, i))
            continue;
        const struct str team = rules_agent_at(rules, i)->team;
        size_t members = 0;
        for (size_t j = 0; j < count; j++)
            members += accounts_may_act(&accounts[j]) && accounts_is_member(&accounts[j], team);
        if (members)
            findings_add(findings, "team", FINDING_HOLDS, "%.*s has %zu who can approve",
                         STR_ARG(team), members);
        else
            findings_add(findings, "team", FINDING_WEAK,
                         "%.*s has nobody who can approve, so what it is asked is denied; have a "
                         "member sign in, or use `warden user add`",
                         STR_ARG(team));
        judge_channel(config, team, findings);
    }
}
