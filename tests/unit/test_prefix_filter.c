/* The shortcuts of deciding, held against the plain way on seeded random rules and requests. */
#include "tests/unit/unit.h"

#include "warden/policy/explain/trace.h"
#include "warden/policy/rules.h"

static uint32_t chance = 1;

static uint32_t below(size_t limit)
{
    chance = chance * 1664525 + 1013904223;
    return (chance >> 16) % (uint32_t)limit;
}

#define ONE_OF(...) \
    ((const char *[]){__VA_ARGS__})[below(ARRAY_LEN(((const char *[]){__VA_ARGS__})))]

static void add_word(struct buf *out)
{
    for (uint32_t count = below(4); count > 0; count--)
        buf_add_text(out, ONE_OF("a", "a", "b", "-", "\xC3\xA9", "0123456789abcd"));
}

static void add_pattern(struct buf *out)
{
    buf_add_text(out, ONE_OF("a", "b", "ab"));
    add_word(out);
    buf_add_text(out, ONE_OF("", ".*", ".*", ".*b", ".+", "?", "*", "{0}", "|b.*", "(?i)A"));
}

static void add_choices(struct buf *out, void (*add)(struct buf *))
{
    for (uint32_t count = below(4) ? 1 : 2, i = 0; i < count; i++) {
        buf_add_text(out, i ? ", '" : "['");
        add(out);
        buf_add_byte(out, '\'');
    }
    buf_add_byte(out, ']');
}

static void add_condition(struct buf *out, const char *parameter)
{
    const char *key = ONE_OF("matches", "matches", "is", "is", "contains");
    const bool negated = below(8) == 0;
    buf_printf(out, "%s: {%s%s: ", parameter, negated ? "not: {" : "", key);
    add_choices(out, key[0] == 'i' ? add_word : add_pattern);
    buf_add_text(out, negated ? "}}, " : "}, ");
}

static struct rules *make_rules(struct arena *arena)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(MIB);
    buf_add_text(&text, "agents: {a: {auth: topic, tools: [t]}}\n"
                        "tools: {t: {parameters: {n: {type: integer},\n"
                        "  x: {type: string, optional: true}, y: {type: string}}}}\n"
                        "rules:\n");
    for (uint32_t count = 1 + below(8); count > 0; count--) {
        buf_printf(&text, "- {id: r%u, tool: t, alert: true, then: %s, ", count,
                   ONE_OF("allow", "allow", "ask", "deny"));
        buf_printf(&text, "when: {%s", ONE_OF("", "", "n: {min: 1}, "));
        if (below(4) == 0)
            add_condition(&text, "y");
        if (below(12) == 0)
            buf_add_text(&text, "x: {present: false}");
        else if (below(12) > 0)
            add_condition(&text, "x");
        buf_add_text(&text, "}}\n");
    }
    struct error err = {0};
    const struct node *tree = NULL;
    struct rules *rules = NULL;
    EXPECT(node_parse(arena, "made", (struct str){text.ptr, text.len}, &tree, &err) &&
               rules_load_tree(tree, &rules, &err),
           "%s\n%s", err.text, text.ptr);
    return rules;
}

/* Now and then it is no UTF-8, on which a pattern cannot be evaluated. */
static struct str make_subject(struct arena *arena)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(KIB);
    struct error err = {0};
    struct str subject = {0};
    buf_add_text(&text, ONE_OF("", "a", "b", "ab"));
    add_word(&text);
    buf_add_text(&text, ONE_OF("", "", "", "", "", "b", "\n", "\xFF"));
    EXPECT_OK(arena_copy_buf(arena, &text, &subject, &err));
    return subject;
}

/* A decision that is traced evaluates every rule. */
TEST(the_prefix_filter_changes_no_decision)
{
    size_t passed_over = 0, errors = 0, verdicts[VERDICT_ALLOW + 1] = {0};
    for (int round = 0; round < 300; round++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(REQUEST_ARENA_BYTES);
        CLEANUP(rules_freep) struct rules *rules = make_rules(&arena);
        const struct agent *agent = rules_agent_at(rules, 0);
        const struct tool *tool = rules_tool_at(rules, 0);
        for (int i = 0; i < 40; i++) {
            const bool has_x = below(8) > 0;
            struct json x = {JSON_STRING, .text = make_subject(&arena), STR("x")};
            struct json y = {JSON_STRING, .text = make_subject(&arena), STR("y"),
                             .next = has_x ? &x : NULL};
            struct json n = {JSON_NUMBER, .text = str_from(ONE_OF("0", "1")), STR("n"), .next = &y};
            const struct json parameters = {JSON_OBJECT, .count = 2 + has_x, &n};
            const struct request request = {STR("t"), .parameters = &parameters};
            const struct evidence traced = {.trace = &(struct trace){.arena = &arena}};
            const struct decision quick = policy_decide(rules, agent, &request, 0, &arena);
            const struct decision plain =
                policy_decide_with(rules, agent, &request, &traced, 0, &arena);
            assert_int_equal(traced.trace->rule_count, tool->rule_count);
            assert_int_equal(quick.verdict, plain.verdict);
            assert_true(str_equal(quick.rule, plain.rule) && str_equal(quick.reason, plain.reason));
            assert_int_equal(quick.need_count, plain.need_count);
            assert_int_equal(quick.alerts.count, plain.alerts.count);

            verdicts[plain.verdict]++;
            errors += str_find(plain.reason, STR("could not be evaluated")) < plain.reason.len;
            passed_over += tool->prefix_filter.parameter &&
                           prefix_filter_passes_over(&tool->prefix_filter, 0, &x.text);
        }
    }
    assert_true(passed_over > 1000 && errors > 100);
    assert_true(verdicts[VERDICT_ALLOW] > 100 && verdicts[VERDICT_ASK] > 100);
}

static int outcome(struct arena *arena, struct str source, struct str subject)
{
    struct error err = {0};
    const struct regex *pattern = NULL;
    bool matched = false;
    EXPECT_OK(regex_new(arena, source, REGEX_WHOLE, &pattern, &err));
    return regex_match(pattern, subject, &matched, &err) ? matched : 2;
}

/* In a group, a pattern has no start, and PCRE2 does all. */
TEST(the_start_of_a_pattern_changes_no_match)
{
    size_t outcomes[3] = {0};
    for (int round = 0; round < 4000; round++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
        CLEANUP(buf_release) struct buf text = buf_with_limit(KIB);
        buf_add_byte(&text, '(');
        add_pattern(&text);
        buf_add_byte(&text, ')');
        const struct str grouped = {text.ptr, text.len}, subject = make_subject(&arena);
        const int plain = outcome(&arena, grouped, subject);
        EXPECT(outcome(&arena, str_slice(grouped, 1, grouped.len - 1), subject) == plain,
               "%s on %s", text.ptr, subject.ptr);
        outcomes[plain]++;
    }
    assert_true(outcomes[0] > 100 && outcomes[1] > 100 && outcomes[2] > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_prefix_filter_changes_no_decision),
        cmocka_unit_test(the_start_of_a_pattern_changes_no_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
