#include "common/clock.h"
#include "executor/mcp/instance_pool.h"
#include "executor/mcp/rate.h"
#include "tests/unit/unit.h"

TEST(test_rate_is_a_sliding_window)
{
    static const struct {
        const char *agent, *server;
        int64_t now;
        bool admitted;
    } rows[] = {
        {"a", "x", 1000, true},  {"a", "x", 1900, true}, {"a", "x", 1999, false},
        {"b", "x", 1999, true},  {"a", "y", 1999, true}, {"a", "x", 2000, true},
        {"a", "x", 2899, false}, {"a", "x", 2900, true}, {"c", "x", 9000, true},
        {"a", "x", 9000, true},  {"a", "x", 9000, true}, {"a", "x", 9000, false},
    };
    CLEANUP(rates_release) struct rates rates = RATES_NONE;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct error err = {0};
        EXPECT(rates_admit(&rates, str_from(rows[i].agent), str_from(rows[i].server),
                           (struct rate){2, SECOND_MS}, rows[i].now, &err) == rows[i].admitted,
               "row %zu", i);
    }
}

/* The first letter of `name` is the agent. Instances of a remote server need no sandbox. */
static struct instance *take(struct instance_pool *roster, const char *name, bool *was_kept)
{
    static struct json url = {.type = JSON_STRING, .key = STR_INIT("url")};
    static struct json run = {.type = JSON_OBJECT, .key = STR_INIT("run"), .first = &url};
    static const struct json action = {.type = JSON_OBJECT, .first = &run};
    const struct instance_request order = {digest_of(str_from(name)), {name, 1}, .stop_fd = -1};
    struct instance *instance = NULL;
    struct error err = {0};
    if (!instance_pool_take(roster, &order, &instance, &err))
        return NULL;
    *was_kept = instance->rpc.transport != NULL;
    assert_true(*was_kept || instance_start(instance, &(struct mcp_context){0}, &action, -1, &err));
    return instance;
}

static bool use(struct instance_pool *roster, const char *name)
{
    bool was_kept = false;
    struct instance *instance = take(roster, name, &was_kept);
    assert_non_null(instance);
    instance_pool_give_back(roster, instance, HOUR_MS);
    return was_kept;
}

TEST(test_an_agent_s_sessions_do_not_push_out_another_s)
{
    struct instance_pool *roster = NULL;
    struct error err = {0};
    assert_true(instance_pool_new(3, 0, &roster, &err));
    static const char *const names[] = {"a1", "b1", "b2", "b3", "b4", "c1", "b5", "c2"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        assert_false(use(roster, names[i]));
    assert_true(use(roster, "a1") && use(roster, "b5") && use(roster, "c2"));

    bool was_kept = false;
    struct instance *busy = take(roster, "b5", &was_kept);
    assert_null(take(roster, "b5", &was_kept));
    assert_null(take(roster, "b6", &was_kept));
    assert_false(use(roster, "d1"));
    instance_pool_give_back(roster, busy, HOUR_MS);
    assert_true(use(roster, "b5"));
    instance_pool_free(roster);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rate_is_a_sliding_window),
        cmocka_unit_test(test_an_agent_s_sessions_do_not_push_out_another_s),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
