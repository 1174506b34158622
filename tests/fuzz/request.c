/* Any body gets a verdict with a reason, and the parameters of its action get the same again. */
#include "tests/fuzz/fuzz.h"
#include "warden/policy/sensitive.h"

FUZZ_TARGET(request)
{
    const struct rules *rules = fuzz_sample_rules();
    const struct agent *agent = rules_agent_at(rules, 0);
    struct error err = {0};
    struct request request;
    struct str sensitive;
    (void)FUZZ_ACCEPTS(sensitive_find_in_bytes(arena, rules, input, &sensitive, &err));
    if (!FUZZ_ACCEPTS(request_parse(arena, input, &request, &err)) || request.cancels)
        return;
    const struct decision first = policy_decide(rules, agent, &request, 0, arena);
    REQUIRE(first.reason.len > 0);
    if (first.action.json.len == 0) {
        REQUIRE(first.verdict == VERDICT_DENY || first.verdict == VERDICT_INVALID);
        return;
    }
    const struct json *action = NULL;
    REQUIRE(json_parse(arena, first.action.json, JSON_MESSAGE_DEPTH, &action, &err));
    request.parameters = json_get(action, "parameters");
    const struct decision again = policy_decide(rules, agent, &request, 0, arena);
    REQUIRE(again.verdict == first.verdict && str_equal(again.action.json, first.action.json));
}
