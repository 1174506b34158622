/* What a decision holds beyond its verdict. Runs from the top of the tree. */
#include "tests/unit/unit.h"

#include "common/clock.h"
#include "warden/policy/policy.h"

#include <stdlib.h>

static struct rules *rules;
static struct arena arena;

static int load(void **state)
{
    (void)state;
    struct error err = {0};
    arena = arena_with_limit(REQUEST_ARENA_BYTES);
    EXPECT_OK(rules_load("tests/unit/policy.yaml", &rules, &err));
    return 0;
}

static int release(void **state)
{
    (void)state;
    rules_free(rules);
    arena_release(&arena);
    return 0;
}

static struct request request_of(const char *tool, const char *parameters)
{
    struct error err = {0};
    struct request request = {.tool_name = str_from(tool), .session_id = STR("s1")};
    EXPECT_OK(json_parse(&arena, str_from(parameters), 8, &request.parameters, &err));
    return request;
}

static struct decision decide_request(struct request request)
{
    return policy_decide(rules, rules_agent(rules, STR("a")), &request, 0, &arena);
}

static struct decision decide(const char *tool, const char *parameters)
{
    return decide_request(request_of(tool, parameters));
}

static void expect_text(struct str got, const char *wanted)
{
    EXPECT(str_is(got, wanted), "got %.*s, wanted %s", STR_ARG(got), wanted);
}

static void expect_part(struct str got, const char *part)
{
    EXPECT(str_find(got, str_from(part)) < got.len, "no %s in %.*s", part, STR_ARG(got));
}

TEST(an_action_has_one_text_however_it_was_asked_for)
{
    const char *normal =
        "{\"n\":2.5,\"flag\":true,\"url\":\"https://a.org/b\",\"to\":[\"X@a.org\"]}";
    const struct decision plain = decide("typed", normal);
    const struct decision mended =
        decide("typed", "{\"text\":null,\"to\":\"[\\\"X@A.org\\\"]\",\"flag\":\"true\","
                        "\"url\":\"HTTPS://a.org:443/a/../%62\"}");
    expect_text(mended.action.parameters, normal);
    assert_string_equal(plain.action.digest.hex, mended.action.digest.hex);
    assert_string_equal(plain.action.digest.hex, digest_of(plain.action.json).hex);
    assert_false(plain.action.runs);

    assert_int_equal(plain.repairs.count, 0);
    assert_int_equal(mended.repairs.count, 3);
    expect_text(mended.repairs.items[0], "flag was a boolean in quotes");
    expect_text(mended.repairs.items[1], "to was JSON in a string");
    expect_text(mended.repairs.items[2], "text was null, and counts as left out");
}

TEST(a_string_is_never_decoded)
{
    const char *parameters = "{\"n\":1,\"text\":\"{\\\"a\\\": 1.0}\\u0000\"}";
    expect_text(decide("typed", parameters).action.parameters, parameters);
}

TEST(the_list_of_repairs_is_bounded)
{
#define EIGHT "\"1\",\"1\",\"1\",\"1\",\"1\",\"1\",\"1\",\"1\","
    struct request request =
        request_of("typed", "{\"counts\":[" EIGHT EIGHT EIGHT EIGHT EIGHT "1]}");
    request.parameters_were_text = true;
    const struct str_list repairs = decide_request(request).repairs;
    assert_int_equal(repairs.count, 33);
    expect_text(repairs.items[0], "parameters were JSON in a string");
    expect_text(repairs.items[2], "counts[1] was a number in quotes");
    expect_text(repairs.items[32], "further repairs are not listed");
}

TEST(a_job_is_spelled_out)
{
    const struct action action = decide("script", "{\"code\":\"echo ${n}\"}").action;
    expect_text(action.json,
                "{\"agent\":\"a\",\"session\":\"s1\",\"tool\":\"script\","
                "\"parameters\":{\"code\":\"echo ${n}\",\"n\":1},"
                "\"run\":{\"kind\":\"code\",\"language\":\"shell\","
                "\"source\":\"n=1 s=s1 h=${HOME}\\necho ${n}\"},"
                "\"sandbox\":{\"isolation\":\"container\",\"time_ms\":5000,\"memory\":268435456,"
                "\"processes\":64,\"disk\":67108864,\"output\":65536,"
                "\"mounts\":[{\"host\":\"/srv/a\",\"at\":\"/data\",\"write\":true}],"
                "\"network\":[]}}");
    assert_true(action.runs && action.idempotent);
    expect_text(action.pool, "batch");

    const struct action write = decide("write", "{\"path\":\"./a\",\"text\":\"x\"}").action;
    expect_part(write.json, "\"action\":\"write\",\"path\":\"/data/a\",\"content\":\"xxx\"}");
    CLEANUP(freep) char *folder = realpath("tests/system", NULL);
    expect_part(write.json, folder);
    expect_part(write.json, "\"write\":false");
    expect_text(write.pool, "default");

    expect_part(decide("shell", "{\"command\":\"ls\"}").action.json,
                "\"run\":{\"kind\":\"command\",\"steps\":[");
}

static void expect_invalid(struct decision decision, const char *cause)
{
    assert_int_equal(decision.verdict, VERDICT_INVALID);
    assert_int_equal(decision.action.json.len, 0);
    expect_part(decision.reason, cause);
}

TEST(a_job_that_cannot_be_written_is_invalid)
{
    expect_invalid(decide("script", "{\"code\":\"a\\u0000b\"}"), "NUL");

    struct request request = request_of("script", "{\"code\":\"a\"}");
    request.session_id = (struct str){0};
    expect_invalid(decide_request(request), "session_id");

    struct error err = {0};
    struct str large;
    EXPECT_OK(arena_printf(&arena, &large, &err, "{\"path\":\"a\",\"text\":\"%250000s\"}", ""));
    expect_invalid(decide("write", large.ptr), "896 KiB");
}

TEST(every_ask_rule_and_alert_has_its_say_once)
{
    const struct decision asked = decide("shell", "{\"command\":\"push a; tag b; push c\"}");
    assert_int_equal(asked.verdict, VERDICT_ASK);
    assert_int_equal(asked.need_count, 2);
    const struct approval_need *tag = &asked.needs[0], *push = &asked.needs[1];
    expect_text(tag->reason, "Public.");
    assert_true(tag->group.len == 0 && tag->count == 1 && tag->wait_ms == HOUR_MS &&
                !tag->web_only);
    expect_text(push->rule, "z-push");
    expect_text(push->group, "sre");
    assert_true(push->count == 2 && push->wait_ms == 30 * MINUTE_MS && push->web_only);

    const struct decision denied = decide("shell", "{\"command\":\"push; rm a; rm b\"}");
    assert_int_equal(denied.need_count, 0);
    assert_int_equal(denied.alerts.count, 2);
    expect_text(denied.alerts.items[0], "b-rm");
    expect_text(denied.alerts.items[1], "z-push");

    assert_int_equal(rules_pools(rules).count, 2);
    assert_int_equal(rules_groups(rules).count, 1);
}

TEST(running_out_of_memory_never_allows)
{
    const struct request requests[] = {
        request_of("write", "{\"path\":\"s1/a.pem\",\"text\":\"x\"}"),
        request_of("shell", "{\"command\":\"ls; rm a\"}"),
        request_of("shell", "{\"command\":\"ls; push\"}"),
    };
    for (size_t i = 0; i < ARRAY_LEN(requests); i++) {
        const struct decision sound = decide_request(requests[i]);
        bool got_through = false;
        for (size_t limit = 0; !got_through; limit += 16) {
            CLEANUP(arena_release) struct arena small = arena_with_limit(limit);
            const struct decision got =
                policy_decide(rules, rules_agent(rules, STR("a")), &requests[i], 0, &small);
            EXPECT(got.verdict != VERDICT_ALLOW && got.reason.len > 0 && limit < MIB,
                   "request %zu with %zu bytes", i, limit);
            got_through = str_equal(got.reason, sound.reason);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_action_has_one_text_however_it_was_asked_for),
        cmocka_unit_test(a_string_is_never_decoded),
        cmocka_unit_test(the_list_of_repairs_is_bounded),
        cmocka_unit_test(a_job_is_spelled_out),
        cmocka_unit_test(a_job_that_cannot_be_written_is_invalid),
        cmocka_unit_test(every_ask_rule_and_alert_has_its_say_once),
        cmocka_unit_test(running_out_of_memory_never_allows),
    };
    return cmocka_run_group_tests(tests, load, release);
}
