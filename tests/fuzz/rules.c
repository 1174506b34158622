/* Any rule file loads or is refused with a reason, and one that loads can decide. */
#include "tests/fuzz/fuzz.h"

#include "warden/policy/rules.h"
#include "warden/policy/stateful/local_state.h"

/* A table that is named by a path would be read from this machine's disk. */
static bool lists_a_file(const struct node *owner)
{
    const struct node *programs = node_get(owner, "programs");
    NODE_EACH (name, programs)
        if (source_is_path(name->text))
            return true;
    return programs && source_is_path(programs->text);
}

static bool names_a_file(const struct node *root)
{
    NODE_EACH (tool, node_get(root, "tools"))
        if (lists_a_file(tool))
            return true;
    return lists_a_file(root);
}

FUZZ_TARGET(rules)
{
    static const struct json nothing = {.type = JSON_OBJECT};
    struct error err = {0};
    const struct node *root = NULL;
    CLEANUP(rules_freep) struct rules *rules = NULL;
    CLEANUP(local_state_freep) struct local_state *state = NULL;
    if (!FUZZ_ACCEPTS(node_parse(arena, "/rules.yaml", input, &root, &err)) ||
        root->kind != NODE_MAP || names_a_file(root) ||
        !FUZZ_ACCEPTS(rules_load_tree(root, &rules, &err)))
        return;
    REQUIRE(local_state_new(&state, &err));
    for (size_t i = 0; i < rules_agent_count(rules); i++) {
        const struct agent *agent = rules_agent_at(rules, i);
        for (size_t k = 0; k < agent->tools.count; k++) {
            const struct request request = {agent->tools.items[k], &nothing};
            const struct decision decision =
                local_state_decide(state, rules, agent, &request, (struct evidence){0}, 0, arena);
            REQUIRE(decision.reason.len > 0);
        }
    }
}
