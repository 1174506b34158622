/* Conditions on commands: what loads, what matches and what is covered. */
#include "tests/unit/unit.h"

#include "warden/policy/command/command.h"
#include "warden/policy/set/source.h"

#include <string.h>

enum role { DENY, ASK, ALLOW, DENY_UNLESS, ALLOW_UNLESS };

/* MATCHES: the condition holds of some part. COVERS: it holds of every part, and covers it. */
enum outcome { MISSES, MATCHES, COVERS };

struct row {
    const char *condition, *command;
    enum outcome want;
};

static enum then then_of(enum role role)
{
    if (role == ALLOW || role == ALLOW_UNLESS)
        return THEN_ALLOW;
    return role == ASK ? THEN_ASK : THEN_DENY;
}

static const struct programs *built_in(struct arena *arena)
{
    struct error err = {0};
    const struct node *list = NULL;
    const struct programs *programs = NULL;
    EXPECT_OK(node_parse(arena, "rules.yaml", STR("[kubectl, git]"), &list, &err));
    EXPECT_OK(programs_load(&(struct sources){.arena = arena}, list, &programs, &err));
    return programs;
}

static bool load(struct arena *arena, const struct programs *programs, enum role role,
                 const char *text, const struct command_condition **out, struct error *err)
{
    const struct node *map = NULL;
    return node_parse(arena, "rules.yaml", str_from(text), &map, err) &&
           command_condition_load(arena, programs, map, then_of(role), role >= DENY_UNLESS, out,
                                  err);
}

static void check_rows(enum role role, const struct row *rows, size_t count)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * MIB);
    const struct programs *programs = built_in(&arena);
    const struct scope scope = {.agent = STR("worker"), .session = STR("7")};
    for (const struct row *row = rows; row < rows + count; row++) {
        struct error err = {0};
        const struct command_condition *condition = NULL;
        const struct command *command = NULL;
        const struct json value = {.type = JSON_STRING, .text = str_from(row->command)};
        EXPECT_OK(load(&arena, programs, role, row->condition, &condition, &err));
        EXPECT_OK(command_parse(&arena, programs, &value, &command, &err));

        bool some = false, all = role == ASK || role == ALLOW;
        for (size_t i = 0; i < command_part_count(command); i++) {
            const char *failing = NULL;
            struct command_gap gap = {0};
            EXPECT_OK(
                command_condition_failing(&arena, condition, command, i, &scope, &failing, &err));
            if (all)
                EXPECT_OK(command_find_gap(&arena, condition, then_of(role), command, i, &scope,
                                           &gap, &err));
            some |= !failing;
            all &= !failing && !gap.what;
        }
        const enum outcome got = all ? COVERS : some ? MATCHES : MISSES;
        EXPECT(got == row->want, "%s on %s: got %u", row->condition, row->command, got);
    }
}

TEST(allow_rules)
{
    static const struct row rows[] = {
        {"words: ls", "ls", COVERS},
        {"words: ls", "ls a", MISSES},
        {"words: ls *", "ls", MISSES},
        {"words: ls *", "ls ''", COVERS},
        {"words: ls *", "ls 'a b'", COVERS},
        {"words: ls *", "ls a b", MISSES},
        {"words: ls **", "ls", COVERS},
        {"words: ls a*b*b", "ls ab", MISSES},
        {"words: ls a*b*b", "ls axbyb", COVERS},
        {"words: ls {a,b{c,d}}.{x,}", "ls bd.", COVERS},
        {"words: ls \\* a\\ b {}", "ls '*' 'a b' {}", COVERS},
        {"words: ls \\*", "ls a", MISSES},
        {"words: ls **", "./ls", MISSES},
        {"has_word: '{a,b}*'", "ls x b1", COVERS},
        {"has_word: ls", "ls x", MISSES},
        {"{has_word: 'a*', opaque: true}", "ls a$x", MISSES},
        {"flags: {output: {matches: 'a=.*'}}", "kubectl get po -oa=1", COVERS},
        {"flags: {output: {matches: 'a=.*'}}", "kubectl get po -oa=1 -oxa=1", MATCHES},
        {"words: ls a$b", "ls \"$(cat <<'E'\na$b\n\nE\n)\"", COVERS},
        {"words: ls a", "ls $(cat <<'E'\na\nE\n)", MISSES},
        {"words: ls a", "ls \"$(cat <<E\na\nE\n)\"", MISSES},
        {"words: ls a", "ls \"$(cat <<'E'\na\nE\nid)\"", MISSES},
        {"words: '* a'", "/bin/ls a", MISSES},
        {"words: '**'", "/bin/ls a", MISSES},
        {"opaque: false", "/bin/ls a", MATCHES},
        {"words: ./build.sh", "./build.sh", COVERS},
        {"words: ./bin/*", "./bin/../../x", MISSES},
        {"words: ls", "ls 2>&1 >/dev/null </dev/null", COVERS},
        {"words: ls", "ls >/tmp/a", MATCHES},
        {"words: ls", "sh -c ls </tmp/a", MATCHES},
        {"words: ls", "A=1 ls", MATCHES},
        {"{words: ls, env: [A]}", "ls", COVERS},
        {"{words: ls, env: [A]}", "A=1 ls", COVERS},
        {"{words: ls, env: [A]}", "A=1 B=1 ls", MISSES},
        {"redirects: {under: '/s/${session}'}", "ls >/s/7/a", COVERS},
        {"redirects: {under: /s}", "ls >/s/a 2>/t", MISSES},
        {"redirects: {glob: '**'}", "ls >a", MISSES},
        {"words: git log", "git --no-pager log", COVERS},
        {"words: git log", "git -c a=b log", MATCHES},
        {"words: git log *", "git log -- a", COVERS},
        {"words: git checkout -- *", "git checkout a", MISSES},
        {"words: git checkout -- *", "git checkout -- a", COVERS},
        {"{words: git push, has_flag: dry-run}", "git push -n", COVERS},
        {"{words: git push, has_flag: dry-run}", "git push", MISSES},
        {"words: kubectl get pod", "kubectl get pods", COVERS},
        {"flags: {namespace: shop}", "kubectl get pods", MISSES},
        {"flags: {namespace: shop}", "kubectl get pods -n shop", COVERS},
        {"flags: {namespace: shop}", "kubectl get pods -n shop -n x", MATCHES},
        {"flags: {namespace: default}", "time kubectl get pods", MATCHES},
        {"words: kubectl logs *", "kubectl logs pod/a", COVERS},
        {"words: kubectl logs pod *", "kubectl logs a", COVERS},
        {"words: kubectl exec * cat **", "kubectl exec cat -- rm a", MISSES},
        {"words: ls **", "ls $x", MATCHES},
        {"{words: ls **, opaque: true}", "ls $x", COVERS},
        {"{words: ls **, opaque: true}", "ls $(rm a)", MATCHES},
        {"{words: ls **, opaque: true}", "for x in a; do ls $x; done", COVERS},
        {"{words: ls **, opaque: true}", "for PATH in a; do ls; done", MATCHES},
        {"{words: ls **, opaque: true}", "{ ls; } >/tmp/a", MATCHES},
        {"{words: ls *, opaque: true}", "ls $x", MISSES},
        {"{words: git log **, opaque: true}", "git log $x", MISSES},
        {"{words: git log **, opaque: true}", "git log -- $x", COVERS},
        {"{words: git **, opaque: true}", "git log --new", MATCHES},
        {"{flags: {namespace: default}, opaque: true}", "kubectl get pods &", MISSES},
        {"opaque: true", "$x *", COVERS},
    };
    check_rows(ALLOW, rows, ARRAY_LEN(rows));
}

TEST(ask_rules)
{
    static const struct row rows[] = {
        {"words: git push **", "A=1 /bin/git -C a push -f >b", COVERS},
        {"words: git push **", "git push $x", MATCHES},
        {"{words: git push, flags: {tags: any}}", "git push --tags -q", COVERS},
        {"{words: git push, flags: {tags: any}}", "git push -f", MATCHES},
        {"{words: git push, flags: {}}", "git push -f", MATCHES},
        {"{words: git push, flags: {}, opaque: true}", "git push --new", MATCHES},
        {"opaque: true", "ls; ls *", COVERS},
        {"opaque: true", "ls", MISSES},
    };
    check_rows(ASK, rows, ARRAY_LEN(rows));
}

TEST(deny_rules)
{
    static const struct row rows[] = {
        {"words: rm **", "echo rm", MISSES},
        {"words: rm **", "$x a", MISSES},
        {"words: rm **", "A=1 ~/bin/rm a >b", MATCHES},
        {"words: rm **", "$x rm a", MATCHES},
        {"words: rm **", "A=1 /bin/bash -ec 'rm a' b", MATCHES},
        {"words: /bin/rm **", "rm a", MATCHES},
        {"words: /opt/* **", "rm a", MISSES},
        {"words: rm *", "rm $x", MATCHES},
        {"words: rm a", "rm $x", MISSES},
        {"words: rm a", "rm $x a $y", MATCHES},
        {"words: rm /etc/*", "rm /etc/$x", MATCHES},
        {"words: kubectl * secret **", "kubectl --new x get --newer secrets", MATCHES},
        {"words: kubectl * secret **", "kubectl create secret generic a", MATCHES},
        {"words: kubectl * secret **", "kubectl get pod secret", MISSES},
        {"words: kubectl exec db-0 **", "kubectl exec pods/db-0 -- ls", MATCHES},
        {"has_flag: all", "kubectl delete pod --all=false", MATCHES},
        {"has_flag: all", "kubectl delete pod -- --all", MISSES},
        {"has_flag: namespace", "kubectl get pod", MISSES},
        {"has_flag: force", "git push -Zf", MATCHES},
        {"has_flag: force", "git push --forc", MATCHES},
        {"flags: {namespace: a}", "kubectl get pod -n a -n b", MATCHES},
        {"flags: {namespace: a}", "kubectl get pod -n $x", MATCHES},
        {"flags: {namespace: a}", "kubectl get pod $x", MISSES},
        {"env: A", "ls", MISSES},
        {"env: A", "B=1 A=1 ls", MATCHES},
        {"env: A", "A=$x", MATCHES},
        {"redirects: {under: /etc}", "ls >/tmp/a", MISSES},
        {"redirects: {under: /etc}", "ls >/tmp/a 2>//etc/./b", MATCHES},
        {"redirects: {under: /etc}", "ls >a", MATCHES},
        {"redirects: {under: /etc}", "(ls) >/$x", MATCHES},
        {"contains: [x, 'a b']", "ls\n# a b", MATCHES},
        {"contains: x", "ls", MISSES},
    };
    check_rows(DENY, rows, ARRAY_LEN(rows));
}

TEST(exceptions)
{
    static const struct row to_deny[] = {
        {"words: ls **", "ls $x", MATCHES},
        {"words: ls **", "./ls", MISSES},
        {"words: ls *", "ls $x", MISSES},
        {"flags: {namespace: a}", "kubectl get pod -n a", MATCHES},
        {"flags: {namespace: a}", "kubectl get pod -n a $x", MISSES},
        {"redirects: {under: /tmp}", "ls >/tmp/a", MATCHES},
        {"redirects: {under: /tmp}", "ls >/tmp/a 2>b", MISSES},
    };
    static const struct row to_allow[] = {
        {"words: rm a b", "rm a c", MISSES},     {"words: rm a b", "/bin/rm $x", MATCHES},
        {"words: rm a b", "$x", MATCHES},        {"words: rm a b", "ls $x", MISSES},
        {"has_flag: force", "git push", MISSES}, {"has_flag: force", "git push $x", MATCHES},
    };
    check_rows(DENY_UNLESS, to_deny, ARRAY_LEN(to_deny));
    check_rows(ALLOW_UNLESS, to_allow, ARRAY_LEN(to_allow));
}

TEST(refused_at_load)
{
    static const struct {
        const char *condition, *error;
    } rows[] = {
        {"words: ''", "empty"},
        {"words: []", "empty list"},
        {"words: a ** b", "last word"},
        {"words: a /b/**", "last word"},
        {"words: a {b, c}", "not closed"},
        {"words: a | b", "judged alone"},
        {"words: a \"b\"", "quotes"},
        {"words: A=1 a", "under env"},
        {"words: export **", "opaque: true"},
        {"words: kubectl get pods", "write \"pod\""},
        {"words: kubectl * {pod,Secret} **", "write \"secret\""},
        {"words: kubectl get pod/a", "judged alone"},
        {"words: kubectl get pod a b", "two names"},
        {"words: kubectl top po", "write \"pod\""},
        {"words: git push --force", "has_flag"},
        {"{words: git log, flags: {onelin: any}}", "oneline"},
        {"{words: git log, flags: {force: any}}", "unknown flag"},
        {"{words: git push, has_flag: --force}", "without dashes"},
        {"{words: git push, has_flag: f}", "long name"},
        {"{words: git log, flags: {max-count: []}}", "empty list"},
        {"{words: ls, flags: {all: any}}", "needs a table"},
        {"{words: [git push, rm], has_flag: force}", "needs a table"},
        {"env: A=1", "names of variables"},
        {"opaque: yes", "true"},
        {"contains: a", "allow rule"},
    };
    CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * MIB);
    const struct programs *programs = built_in(&arena);
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct error err = {0};
        const struct command_condition *condition = NULL;
        EXPECT(!load(&arena, programs, ALLOW, rows[i].condition, &condition, &err) &&
                   strstr(err.text, "rules.yaml:1:") && strstr(err.text, rows[i].error),
               "%s: got \"%s\"", rows[i].condition, err.text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allow_rules),     cmocka_unit_test(ask_rules),
        cmocka_unit_test(deny_rules),      cmocka_unit_test(exceptions),
        cmocka_unit_test(refused_at_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
