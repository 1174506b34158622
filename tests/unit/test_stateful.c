/* What the rules remember as time passes, and from whom. Runs from the top of the tree. */
#include "tests/unit/unit.h"

#include "common/clock.h"
#include "warden/policy/stateful/local_state.h"

struct step {
    int64_t at;
    const char *agent, *tool;
    enum verdict want;
    const char *session; /* tied if it starts with a capital */
    const char *parameters;
};

static struct request request_of(struct arena *arena, const struct step *step)
{
    struct error err = {0};
    struct request request = {.tool_name = str_from(step->tool),
                              .session_id = str_from(step->session),
                              .session_is_tied = step->session && step->session[0] <= 'Z'};
    EXPECT_OK(json_parse(arena, str_from(step->parameters ? step->parameters : "{}"), 8,
                         &request.parameters, &err));
    return request;
}

static void play(const struct step *steps, size_t count)
{
    struct error err = {0};
    CLEANUP(rules_freep) struct rules *rules = NULL;
    CLEANUP(local_state_freep) struct local_state *state = NULL;
    EXPECT_OK(rules_load("tests/unit/stateful.yaml", &rules, &err));
    EXPECT_OK(local_state_new(&state, &err));
    for (const struct step *step = steps; step < steps + count; step++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
        const struct agent *agent = rules_agent(rules, str_from(step->agent));
        const struct request request = request_of(&arena, step);
        const struct decision blind = policy_decide(rules, agent, &request, step->at, &arena);
        EXPECT(blind.verdict == VERDICT_DENY && blind.lookup, "step %td, with no facts",
               step - steps);

        const struct decision decision = local_state_decide(state, rules, agent, &request,
                                                            (struct evidence){0}, step->at, &arena);
        EXPECT(decision.verdict == step->want, "step %td: %.*s", step - steps,
               STR_ARG(decision.reason));
        EXPECT_OK(local_state_record(state, &decision,
                                     decision.verdict == VERDICT_ASK ? RUN_WAITS : RUN_SUCCEEDED,
                                     step->at, &arena, NULL, &err));
    }
}
#define STEP(when, who, what, verdict, ...)                                 \
    {                                                                       \
        .at = (when), (who), (what), .want = VERDICT_##verdict, __VA_ARGS__ \
    }
#define PLAY(...) \
    play((const struct step[]){__VA_ARGS__}, ARRAY_LEN(((const struct step[]){__VA_ARGS__})))

static void test_the_window_slides(void **state)
{
    (void)state;
    PLAY(STEP(0, "a", "count", ALLOW), STEP(500, "a", "count", ALLOW),
         STEP(999, "a", "count", DENY), STEP(999, "b", "count", ALLOW),
         STEP(1000, "a", "count", ALLOW), STEP(1499, "a", "count", DENY),
         STEP(1500, "a", "count", ALLOW));
}

static void test_only_a_tied_session_stands_alone(void **state)
{
    (void)state;
    PLAY(STEP(0, "a", "count", ALLOW, "x"), STEP(0, "a", "count", ALLOW, "y"),
         STEP(0, "a", "count", DENY, "z"), STEP(0, "a", "count", ALLOW, "X"),
         STEP(0, "a", "read", ALLOW, "X"), STEP(0, "a", "send", ALLOW, "Y"),
         STEP(0, "a", "send", ASK, "X"), STEP(100, "a", "send", ASK, "z"));
}

static void test_marks_and_successes_end(void **state)
{
    (void)state;
    PLAY(STEP(0, "a", "read", ALLOW), STEP(0, "a", "test", ALLOW), STEP(500, "a", "read", ALLOW),
         STEP(999, "a", "deploy", ALLOW), STEP(1000, "a", "deploy", DENY),
         STEP(1499, "a", "send", ASK), STEP(1500, "a", "send", ALLOW));
}

static void test_a_wait_that_is_over_makes_room(void **state)
{
    (void)state;
    PLAY(STEP(0, "a", "read", ALLOW), STEP(0, "a", "send", ASK),
         STEP(99, "a", "send", DENY, NULL, "{\"n\":1}"),
         STEP(100, "a", "send", ASK, NULL, "{\"n\":1}"));
}

static void test_the_breaker_counts_within_its_window(void **state)
{
    (void)state;
    PLAY(STEP(0, "b", "read", DENY), STEP(1000, "b", "read", DENY),
         STEP(1001, "b", "nothing", INVALID), STEP(1001, "b", "send", ALLOW),
         STEP(1999, "b", "read", DENY), STEP(9000, "b", "send", DENY),
         STEP(9000, "a", "send", ALLOW));
}

static void test_a_form_that_lacks_an_answer_denies(void **state)
{
    (void)state;
    struct error err = {0};
    CLEANUP(rules_freep) struct rules *rules = NULL;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    EXPECT_OK(rules_load("tests/unit/stateful.yaml", &rules, &err));
    static const char *const tools[] = {"count", "send", "deploy"};
    for (size_t i = 0; i < ARRAY_LEN(tools); i++) {
        const struct request request = request_of(&arena, &(struct step){.tool = tools[i]});
        const struct evidence evidence = {.facts = &(struct state_facts){.waiting = 0}};
        const struct decision decision =
            policy_decide_with(rules, rules_agent(rules, STR("a")), &request, &evidence, 0, &arena);
        EXPECT(decision.verdict == VERDICT_DENY &&
                   str_ends(decision.reason, STR("could not be looked up.")),
               "%s: %.*s", tools[i], STR_ARG(decision.reason));
    }
}

static void test_a_run_counts_for_30_days_at_most(void **state)
{
    (void)state;
    PLAY(STEP(0, "d", "test", ALLOW), STEP(30 * DAY_MS - 1, "d", "deploy", ALLOW),
         STEP(30 * DAY_MS, "d", "deploy", DENY));
}

/* Whoever sees `lookup` takes the agent's lock before any row's. */
static void test_an_ask_with_a_preview_asks_for_the_state_at_once(void **state)
{
    (void)state;
    struct error err = {0};
    CLEANUP(rules_freep) struct rules *rules = NULL;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    EXPECT_OK(rules_load("tests/unit/stateful.yaml", &rules, &err));
    const struct request request = request_of(&arena, &(struct step){.tool = "apply"});
    assert_non_null(policy_decide(rules, rules_agent(rules, STR("c")), &request, 0, &arena).lookup);
    PLAY(STEP(0, "c", "apply", ASK));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_window_slides),
        cmocka_unit_test(test_only_a_tied_session_stands_alone),
        cmocka_unit_test(test_marks_and_successes_end),
        cmocka_unit_test(test_a_wait_that_is_over_makes_room),
        cmocka_unit_test(test_the_breaker_counts_within_its_window),
        cmocka_unit_test(test_a_form_that_lacks_an_answer_denies),
        cmocka_unit_test(test_a_run_counts_for_30_days_at_most),
        cmocka_unit_test(test_an_ask_with_a_preview_asks_for_the_state_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
