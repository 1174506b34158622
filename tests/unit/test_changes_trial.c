/* When a decision asks for the change set, what lists it, and how commits in it are judged. */
#include "tests/unit/unit.h"

#include "warden/policy/rules.h"
#include "warden/policy/set/pair.h"

#include <string.h>

#define STAGED "mounts: [{host: /no/such/repo, at: /work, write: staged}]"
#define TOOLS                                                                                      \
    "version: 1\nagents: {a: {auth: topic, tools: [offline, online, apply]}}\ntools:\n"            \
    "  offline: {run: {kind: command, command: [make]}, sandbox: {" STAGED "}}\n"                  \
    "  online: {run: {kind: command, command: [make]}, hide: '**/.env',\n"                         \
    "           sandbox: {network: ['example.org:443'], " STAGED "}}\n"                            \
    "  apply: {run: {kind: changes, action: apply, paths: [/work/docs]}, sandbox: {" STAGED "}}\n" \
    "  delete: {run: {kind: file, action: delete, path: /work/a}, preview: diff,\n"                \
    "           hide: '**/.env', sandbox: {" STAGED "}}\n"                                         \
    "rules:\n"
#define ALL(then) "  - {id: all, tool: [offline, online, apply, delete.diff], then: " then "}\n"
#define COMMIT(files, more) \
    "{\"git\": [{\"path\": \"/work\", " more "\"commits\": [{\"files\": [" files "]}]}]}"

static struct rules *load(struct arena *arena, const char *text)
{
    struct error err = {0};
    const struct node *root = NULL;
    struct rules *rules = NULL;
    EXPECT_OK(node_parse(arena, "/rules.yaml", str_from(text), &root, &err));
    EXPECT_OK(rules_load_tree(root, &rules, &err));
    return rules;
}

static struct decision decide(struct arena *arena, const struct rules *rules, const char *tool,
                              const char *changes)
{
    static const struct json nothing = {.type = JSON_OBJECT};
    struct error err = {0};
    struct evidence evidence = {0};
    if (changes)
        EXPECT_OK(json_parse(arena, str_from(changes), 16, &evidence.changes, &err));
    return policy_decide_with(rules, rules_agent_at(rules, 0),
                              &(struct request){str_from(tool), .parameters = &nothing}, &evidence,
                              0, arena);
}

TEST(who_needs_a_trial)
{
    static const struct {
        const char *rules, *tool, *listing; /* NULL: no trial */
    } rows[] = {
        {TOOLS ALL("allow"), "offline", NULL},
        {TOOLS ALL("ask"), "offline", NULL},
        {TOOLS ALL("allow"), "online", NULL},
        {TOOLS ALL("ask"), "online", "\"action\":\"list\",\"all\":true}"},
        {TOOLS ALL("allow"), "apply", "\"action\":\"list\",\"paths\":[\"/work/docs\"]}"},
        {TOOLS ALL("deny"), "apply", NULL},
        {TOOLS "  - {id: few, tool: offline, changes: {added: {max: 1}}, then: allow}", "offline",
         "\"action\":\"list\"}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(16 * MIB);
        CLEANUP(rules_freep) struct rules *rules = load(&arena, rows[i].rules);
        const struct decision first = decide(&arena, rules, rows[i].tool, NULL);
        const struct action *trial = first.changes_trial;
        EXPECT(!trial == !rows[i].listing, "row %zu", i);
        if (!trial || !rows[i].listing)
            continue;
        EXPECT(first.verdict == VERDICT_DENY && strstr(trial->json.ptr, rows[i].listing) &&
                   strstr(trial->json.ptr, "\"network\":[]"),
               "row %zu: %s", i, trial->json.ptr);
        EXPECT(decide(&arena, rules, rows[i].tool, "{}").verdict != VERDICT_DENY, "row %zu", i);
    }
}

TEST(commits_are_judged_by_their_files)
{
    static const struct {
        const char *changes;
        enum verdict want;
    } rows[] = {
        {COMMIT("\"docs/a\"", ""), VERDICT_ALLOW},
        {COMMIT("\"docs/a\", \"src/a\"", ""), VERDICT_DENY},
        {COMMIT("\"docs/a\", \"docs/run.sh\"", ""), VERDICT_ASK},
        {COMMIT("\"docs/../a\"", ""), VERDICT_DENY},
        {COMMIT("\"docs/a\"", "\"more_commits\": 1, "), VERDICT_DENY},
        {COMMIT("\"docs/a\"", "\"refs\": [{\"rewrites\": true}], "), VERDICT_DENY},
        {"[]", VERDICT_DENY},
    };
    CLEANUP(arena_release) struct arena arena = arena_with_limit(16 * MIB);
    CLEANUP(rules_freep)
    struct rules *rules =
        load(&arena, TOOLS
             "  - {id: docs, tool: apply, changes: {every: {under: /work/docs}}, then: allow}\n"
             "  - {id: sh, tool: apply, changes: {any: {glob: '**/*.sh'}}, then: ask}\n");
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        EXPECT(decide(&arena, rules, "apply", rows[i].changes).verdict == rows[i].want, "%s",
               rows[i].changes);
}

TEST(an_omitted_file_counts_if_a_commit_may_hold_it)
{
#define OMITTED(git) "{\"omitted\": [\"/work/run.sh\"], \"git\": [{\"path\": \"/work\", " git "}]}"
    static const struct {
        const char *changes;
        enum verdict want;
    } rows[] = {
        {OMITTED("\"commits\": [{\"files\": [\"a\"]}]"), VERDICT_ALLOW},
        {OMITTED("\"commits\": [{\"files\": [\"run.sh\"]}]"), VERDICT_ASK},
        {OMITTED("\"commits\": [{\"files\": [\"a\"], \"more_files\": 1}]"), VERDICT_ASK},
        {OMITTED("\"more_commits\": 1"), VERDICT_ASK},
    };
    CLEANUP(arena_release) struct arena arena = arena_with_limit(16 * MIB);
    CLEANUP(rules_freep)
    struct rules *rules = load(
        &arena,
        TOOLS ALL(
            "allow") "  - {id: sh, tool: apply, changes: {any: {glob: '**/*.sh'}}, then: ask}");
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        EXPECT(decide(&arena, rules, "apply", rows[i].changes).verdict == rows[i].want, "%s",
               rows[i].changes);
}

TEST(either_set_of_a_pair_gets_its_trial)
{
    static const char *const texts[] = {
        TOOLS ALL("allow"),
        TOOLS ALL("allow") "  - {id: no, tool: offline, changes: {deleted: {min: 1}}, then: deny}",
    };
    for (size_t first = 0; first < 2; first++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(16 * MIB);
        CLEANUP(rules_freep) struct rules *old = load(&arena, texts[first]);
        CLEANUP(rules_freep) struct rules *pair = NULL;
        struct rules *changed = load(&arena, texts[!first]);
        struct error err = {0};
        EXPECT_OK(pair_new(old, &changed, STR("changed"), &pair, &err));
        EXPECT(decide(&arena, pair, "offline", NULL).changes_trial, "no trial");
        EXPECT(decide(&arena, pair, "offline", "{}").verdict == VERDICT_ALLOW, "with no changes");
        EXPECT(decide(&arena, pair, "offline", "{\"deleted\": 1}").verdict == VERDICT_DENY,
               "with a deletion");
    }
}

TEST(a_diff_sees_what_its_tool_sees)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(16 * MIB);
    CLEANUP(rules_freep) struct rules *rules = load(&arena, TOOLS ALL("allow"));
    const struct tool *diff = rules_tool(rules, STR("delete.diff"));
    struct error err = {0};
    struct action action;
    EXPECT_OK(tool_action(&arena, diff, &(struct value){.declared = &diff->parameters},
                          &scope_example, &action, &err));
    EXPECT(strstr(action.json.ptr, "\"staged\":true") &&
               strstr(action.json.ptr, "\"hide\":[\"/**/.env\"]"),
           "%s", action.json.ptr);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(who_needs_a_trial),
        cmocka_unit_test(commits_are_judged_by_their_files),
        cmocka_unit_test(an_omitted_file_counts_if_a_commit_may_hold_it),
        cmocka_unit_test(either_set_of_a_pair_gets_its_trial),
        cmocka_unit_test(a_diff_sees_what_its_tool_sees),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
