/* How commands fall into parts, and what an executor is told to run. */
#include "tests/unit/unit.h"

#include "warden/policy/command/part.h"
#include "warden/policy/set/source.h"

#include <string.h>

enum outcome { PLAIN, OPAQUE, INVALID };

/* `parts` has the words and flags of each part, or a piece of the error. */
struct row {
    const char *text;
    enum outcome outcome;
    const char *parts;
};

static bool parse(struct arena *arena, struct str text, const struct command **out,
                  struct error *why)
{
    struct error err = {0};
    const struct node *list = NULL;
    const struct programs *programs = NULL;
    const struct str tables = str_starts(text, STR("docker")) ? STR("[docker]")
                              : str_starts(text, STR("curl")) ? STR("[curl]")
                                                              : STR("[kubectl, git]");
    EXPECT_OK(node_parse(arena, "rules.yaml", tables, &list, &err));
    EXPECT_OK(programs_load(&(struct sources){.arena = arena}, list, &programs, &err));

    const struct json *value = &(struct json){.type = JSON_STRING, .text = text};
    if (str_starts(text, STR("[\"")))
        EXPECT_OK(json_parse(arena, text, JSON_REQUEST_DEPTH, &value, &err));
    return command_parse(arena, programs, value, out, why);
}

/* "words,with,commas flag=value; ..." */
static void render(struct buf *out, const struct command *command)
{
    for (size_t i = 0; i < command->part_count; i++) {
        const struct part *part = &command->parts[i];
        buf_add_text(out, i > 0 ? "; " : "");
        for (size_t k = 0; k < part->words.count; k++)
            buf_printf(out, "%s%.*s", k > 0 ? "," : "", STR_ARG(part->words.items[k].text));
        for (size_t k = 0; k < part->flag_count; k++) {
            const struct flag_use *use = &part->flags[k];
            if (!use->by_default)
                buf_printf(out, " %.*s=%.*s", STR_ARG(use->flag->name), STR_ARG(use->value));
        }
    }
}

static void check_rows(const struct row *rows, size_t count)
{
    for (const struct row *row = rows; row < rows + count; row++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * MIB);
        CLEANUP(buf_release) struct buf buf = buf_with_limit(MIB);
        struct error err = {0};
        const struct command *command = NULL;
        if (!parse(&arena, str_from(row->text), &command, &err)) {
            EXPECT(row->outcome == INVALID && err.kind == ERR_INVALID &&
                       strstr(err.text, row->parts),
                   "%s: %s", row->text, err.text);
            continue;
        }
        struct str got = {0};
        render(&buf, command);
        EXPECT_OK(buf_finish(&buf, &got, &err));
        EXPECT(row->outcome == (command->script.opaque ? OPAQUE : PLAIN) && str_is(got, row->parts),
               "%s: got %s (%s)", row->text, got.ptr,
               command->script.opaque ? command->script.opaque : "plain");
    }
}

TEST(plain_shell)
{
    static const struct row rows[] = {
        {"a b|c&&d||e;f\ng;", PLAIN, "a,b; c; d; e; f; g"},
        {"a &&\n\n b |\n c", PLAIN, "a; b; c"},
        {"r''m \"a b\" c\\ d '' \"\"", PLAIN, "rm,a b,c d,,"},
        {"a \"\\$x \\n \\\" \\\\\" '\\'", PLAIN, "a,$x \\n \" \\,\\"},
        {"r\\\nm a &\\\n& b \"c\\\nd\" 'e\\\nf'", PLAIN, "rm,a; b,cd,e\\\nf"},
        {"a b#c # d \\\ne", PLAIN, "a,b#c; e"},
        {"a {} [ ] { } x{y} @{u} HEAD~1 --f=~ $ \"$\" ! a\\", PLAIN,
         "a,{},[,],{,},x{y},@{u},HEAD~1,--f=~,$,$,!,a\\"},
        {"a '*' \\? \"[x]\" '{a,b}' '~' \\$x", PLAIN, "a,*,?,[x],{a,b},~,$x"},
        {"[ -f a ]", PLAIN, "[,-f,a,]"},
        {"A=* B=\"x y\" a C=1", PLAIN, "a,C=1"},
        {"'A'=1 a", PLAIN, "A=1,a"},
        {">f a 2>>g b <h 2>&1 c2>i '2'>j", PLAIN, "a,b,c2,2"},
        {">f; a | 2>>g", PLAIN, "true; a; true"},
        {"a if then done; 'if' x; iffy", PLAIN, "a,if,then,done; if,x; iffy"},
        {"a\rb", PLAIN, "a\rb"},
        {"[\"a\", \"$x; b\", \"\", \"it's\"]", PLAIN, "a,$x; b,,it's"},
        {"[\"A=1\", \"if\"]", PLAIN, "A=1,if"},
    };
    check_rows(rows, ARRAY_LEN(rows));
}

TEST(wrappers)
{
    static const struct row rows[] = {
        {"sh -c 'a; b'", PLAIN, "a; b"},
        {"bash -lc \"sh -c 'a | b'\" && c", PLAIN, "a; b; c"},
        {"[\"bash\", \"-c\", \"a b\"]", PLAIN, "a,b"},
        {"/bin/sh -c a", PLAIN, "/bin/sh,-c,a; a"},
        {"X=1 sh -c a", PLAIN, "sh,-c,a; a"},
        {"sh -c a b", PLAIN, "sh,-c,a,b; a"},
        {"bash -o pipefail -ec -- a", PLAIN, "bash,-o,pipefail,-ec,--,a; a"},
        {"sh a -c b", PLAIN, "sh,a,-c,b"},
        {"time -p a", PLAIN, "time,-p,a; a"},
        {"sh -c 'a *'", OPAQUE, "a,*"},
        {"sh -c \"a $x\"", OPAQUE, "sh,-c,a $x; a,$x"},
        {"sh -x -c 'a\n('", OPAQUE, "sh,-x,-c,a\n(; a"},
        {"eval 'a; b' c", OPAQUE, "eval,a; b,c; a; b,c"},
        {"exec -a x a", OPAQUE, "exec,-a,x,a; a"},
        {"command -v a", OPAQUE, "command,-v,a"},
        {"trap a EXIT", OPAQUE, "trap,a,EXIT; a"},
        {"$x a", OPAQUE, "$x,a; a"},
        {"sh -c ''", INVALID, "empty"},
        {"sh -c 'a |'", INVALID, "syntax error"},
    };
    check_rows(rows, ARRAY_LEN(rows));
}

TEST(opaque_shell)
{
    static const struct row rows[] = {
        {"a $x", OPAQUE, "a,$x"},
        {"a \"$1\"", OPAQUE, "a,$1"},
        {"a $(b) `c`", OPAQUE, "b; c; a,$(b),`c`"},
        {"a \"`b \\`c\\``\"", OPAQUE, "c; b,`c`; a,`b \\`c\\``"},
        {"a ${x:-$(b)}", OPAQUE, "b; a,${x:-$(b)}"},
        {"a $((1 + $(b)))", OPAQUE, "b; a,$((1 + $(b)))"},
        {"a $((b); c)", OPAQUE, "b; c; a,$((b); c)"},
        {"a <(b) >$(c)", OPAQUE, "b; c; a,<(b)"},
        {"a $(case x in y) b;; esac)", OPAQUE, "b; a,$(case x in y) b;; esac)"},
        {"a ?", OPAQUE, "a,?"},
        {"a [bc]", OPAQUE, "a,[bc]"},
        {"a {b,c}", OPAQUE, "a,{b,c}"},
        {"a {1..3}", OPAQUE, "a,{1..3}"},
        {"a ~", OPAQUE, "a,~"},
        {"X=b:~/c a", OPAQUE, "a"},
        {"$'\\x72\\155' a", OPAQUE, "rm,a; a"},
        {"a & b", OPAQUE, "a; b"},
        {"! a", OPAQUE, "a"},
        {"a |& b", OPAQUE, "a; b"},
        {"a &>f", OPAQUE, "a"},
        {"a 3>f", OPAQUE, "a"},
        {"a >&-", OPAQUE, "a"},
        {"a <<<$(b)", OPAQUE, "b; a"},
        {"a <<E; b\nc $(d)\nE\ne", OPAQUE, "a; b; d; e"},
        {"a <<-'E'\n$(b)\\\n\tE\nc", OPAQUE, "a; c"},
        {"a <<E\nb\\\nE\nE\nc", OPAQUE, "a; c"},
        {"(a); { b; }", OPAQUE, "a; b"},
        {"((a))", OPAQUE, "a"},
        {"((x = (1 + $(a)) * 2))", OPAQUE, "a"},
        {"if a; then b; elif c; then d; else e; fi", OPAQUE, "a; b; c; d; e"},
        {"for x in $(a) b; do c; done", OPAQUE, "a; c"},
        {"until a\ndo b\ndone | c", OPAQUE, "a; b; c"},
        {"case $(a) in (x|y) b;; *) c\nesac", OPAQUE, "a; b; c"},
        {"case x in esac", OPAQUE, ""},
        {"f() { a; }; function g { b; }", OPAQUE, "a; b"},
        {"[[ a || ! X=1 b ]]", OPAQUE, "[[,a; b"},
        {"x=(a $(b))", OPAQUE, "b; "},
        {"X=1", OPAQUE, ""},
        {"cd a && b", PLAIN, "cd,a; b"},
        {"cd - && b", OPAQUE, "cd,-; b"},
        {"cd", OPAQUE, "cd"},
    };
    check_rows(rows, ARRAY_LEN(rows));
}

TEST(invalid_shell)
{
    static const char *const mistakes[] = {
        "a 'b",   "a \"b",     "a `b",  "a $(b",  "a ${b",         "a |",   "| a",
        "a &&",   "; a",       "a;; b", "a; ; b", "a >",           "a > >", "a )",
        "(a",     "()",        "{ a }", "a (b)",  "if a; then fi", "done",  "a; fi",
        "a &; b", "a | ! b c", "(a) b", "f()",    "for x in a",    "a <<",
    };
    for (size_t i = 0; i < ARRAY_LEN(mistakes); i++)
        check_rows(&(struct row){mistakes[i], INVALID, "syntax error"}, 1);

    static const struct row rows[] = {
        {"", INVALID, "empty"},
        {" \n# a\n", INVALID, "empty"},
        {"[\"\", \"a\"]", INVALID, "empty"},
        {"[\"a\", 1]", INVALID, "must be a string"},
        {"[\"a\\u0000b\"]", INVALID, "NUL"},
        {"a $'\\'; b; \\''", INVALID, "different ways"},
        {"a &>f b", INVALID, "different ways"},
        {"a \"${x#'\"'}\"; b; a \"${x#'\"'}\"", INVALID, "different ways"},
        {"a <<E\nE\\\n\nb\nE", INVALID, "different places"},
    };
    check_rows(rows, ARRAY_LEN(rows));
}

TEST(flags)
{
    static const struct row rows[] = {
        {"kubectl -n a get pod -nb -n=c --namespace a", PLAIN,
         "kubectl,get,pod namespace=a; kubectl,get,pod namespace=b; kubectl,get,pod namespace=c"},
        {"kubectl get pod -Aowide", PLAIN, "kubectl,get,pod all-namespaces=true output=wide"},
        {"kubectl -o wide --all_namespaces=0 get pod", PLAIN,
         "kubectl,get,pod all-namespaces=false output=wide"},
        {"kubectl -A get pod", PLAIN, "kubectl,get,pod all-namespaces=true"},
        {"kubectl -n get delete pod", PLAIN, "kubectl,delete,pod namespace=get"},
        {"kubectl get pod -l --server", PLAIN, "kubectl,get,pod selector=--server"},
        {"kubectl get pod -l -- -s x", PLAIN, "kubectl,get,pod selector=-- server=x"},
        {"kubectl exec -it a -- ls -n b", PLAIN,
         "kubectl,exec,pod,a,--,ls,-n,b stdin=true tty=true"},
        {"kubectl logs -f a", PLAIN, "kubectl,logs,pod,a follow=true"},
        {"kubectl delete -f a", PLAIN, "kubectl,delete filename=a"},
        {"kubectl delete pod --dry-run client", PLAIN, "kubectl,delete,pod,client dry-run=true"},
        {"kubectl get --new a pod", OPAQUE, "kubectl,get,a,pod; kubectl,get,pod"},
        {"kubectl get pod --new -s x", OPAQUE, "kubectl,get,pod server=x; kubectl,get,pod,x"},
        {"kubectl --new delete pod", OPAQUE, "kubectl,delete,pod"},
        {"kubectl -l get delete pod", OPAQUE,
         "kubectl,delete,pod selector=get; kubectl,get,delete,pod selector="},
        {"kubectl get pod -n", OPAQUE, "kubectl,get,pod namespace="},
        {"kubectl get pod --server=$x", OPAQUE, "kubectl,get,pod server=$x"},
        {"git -C a -p commit -C b -am c", PLAIN,
         "git,commit C=a all=true message=c paginate=true reuse-message=b"},
        {"git log -3 -n3 --max-count 3 -p", PLAIN, "git,log max-count=3 patch=true"},
        {"git log --pretty x -- -p", PLAIN, "git,log,x,--,-p format=true"},
        {"git status -uno", PLAIN, "git,status untracked-files=no"},
        {"git commit -m=a", PLAIN, "git,commit message==a"},
        {"git remote -v rm a", PLAIN, "git,remote,remove,a verbose=true"},
        {"git stash -- list", PLAIN, "git,stash,--,list"},
        {"git push --mirr", OPAQUE, "git,push mirror="},
        {"git own -C a", OPAQUE, "git,own,a; git,own"},
        {"/usr/bin/git log -1", PLAIN, "/usr/bin/git,log max-count=1"},
    };
    check_rows(rows, ARRAY_LEN(rows));
}

TEST(flags_first_and_other_names)
{
    static const struct row rows[] = {
        {"docker ps -a", PLAIN, "docker,container,ls all=true"},
        {"docker -H x container ps", PLAIN, "docker,container,ls host=x"},
        {"docker builder build .", PLAIN, "docker,image,build,."},
        {"docker -c a run -c 2 -h b i", PLAIN,
         "docker,container,run,i context=a cpu-shares=2 hostname=b"},
        {"docker run --rm i --help -e x -- y", PLAIN,
         "docker,container,run,i,--help,-e,x,--,y rm=true"},
        {"docker exec $x -u a web rm -f b", OPAQUE, "docker,container,exec,$x,web,rm,-f,b user=a"},
        {"docker rm a -f", PLAIN, "docker,container,rm,a force=true"},
        {"git config core.pager x --get", PLAIN, "git,config,core.pager,x,--get"},
        {"git stash show -u", PLAIN, "git,stash,show include-untracked=true"},
        {"curl -#sXPUT u -: v", PLAIN,
         "curl,u,v next=true progress-bar=true request=PUT silent=true"},
        {"curl --UPLOAD-F=a u", OPAQUE, "curl,u upload-file="},
        {"kubectl debug a node/b -- c d", PLAIN,
         "kubectl,debug,pod,a,--,c,d; kubectl,debug,node,b,--,c,d"},
        {"kubectl get po --kuberc f", PLAIN, "kubectl,get,pod kuberc=f"},
        {"kubectl get po a--kuberc=f", OPAQUE, "kubectl,get,pod,a--kuberc=f kuberc="},
        {"kubectl get po -L --kuberc=f", OPAQUE,
         "kubectl,get,pod kuberc= label-columns=--kuberc=f"},
        {"kubectl taint no a b:NoSchedule", PLAIN, "kubectl,taint,node,a,b:NoSchedule"},
        {"kubectl set selector svc a 'b in (c)'", PLAIN, "kubectl,set,selector,service,a,b in (c)"},
    };
    check_rows(rows, ARRAY_LEN(rows));
}

TEST(resources)
{
    static const struct row rows[] = {
        {"kubectl get PODS,svc,Secret", PLAIN,
         "kubectl,get,pod; kubectl,get,service; kubectl,get,secret"},
        {"kubectl get deployments.v1.apps,deploy.apps,pods.v1.", PLAIN,
         "kubectl,get,deployment; kubectl,get,deployment; kubectl,get,pod"},
        {"kubectl get pods.evil.example,pods.apps", PLAIN,
         "kubectl,get,pods.evil.example; kubectl,get,pods.apps"},
        {"kubectl get roles.rbac", PLAIN, "kubectl,get,role; kubectl,get,roles.rbac"},
        {"kubectl get networ\u212apolicies", PLAIN, "kubectl,get,networkpolicy"},
        {"kubectl get pod a secrets", PLAIN, "kubectl,get,pod,a; kubectl,get,pod,secrets"},
        {"kubectl get po/a svc/B", PLAIN, "kubectl,get,pod,a; kubectl,get,service,B"},
        {"kubectl get po,svc a", PLAIN, "kubectl,get,pod,a; kubectl,get,service,a"},
        {"kubectl get -- secrets", PLAIN, "kubectl,get,secret"},
        {"kubectl rollout restart deploy/a", PLAIN, "kubectl,rollout,restart,deployment,a"},
        {"kubectl set image deploy/a c=r/i", PLAIN, "kubectl,set,image,deployment,a,c=r/i"},
        {"kubectl label po a b k=v x/y-", PLAIN,
         "kubectl,label,pod,a,k=v,x/y-; kubectl,label,pod,b,k=v,x/y-"},
        {"kubectl set sa deploy a b", PLAIN, "kubectl,set,serviceaccount,deployment,a,b"},
        {"kubectl create cm a", PLAIN, "kubectl,create,configmap,a"},
        {"kubectl logs deploy/a c", PLAIN, "kubectl,logs,deployment,a,c"},
        {"kubectl drain a no/b", PLAIN, "kubectl,drain,node,a; kubectl,drain,node,b"},
        {"kubectl cp pods/a b", PLAIN, "kubectl,cp,pods/a,b"},
        {"kubectl get secrets/$x", OPAQUE, "kubectl,get,secret,$x"},
        {"kubectl get $x secrets", OPAQUE, "kubectl,get,$x,secrets; kubectl,get,secret"},
        {"kubectl $x secrets", OPAQUE, "kubectl,$x,secret"},
    };
    check_rows(rows, ARRAY_LEN(rows));
}

TEST(caps)
{
    static const struct {
        const char *start, *repeated;
        int times;
        const char *error;
    } rows[] = {
        {"", "$(", 5000, "nested too deeply"},
        {"", "${x:-", 5000, "nested too deeply"},
        {"", "$((", 5000, "nested too deeply"},
        {"", "( ", 5000, "nested too deeply"},
        {"", "x=(", 5000, "nested too deeply"},
        {"", "f() { ", 5000, "nested too deeply"},
        {"", "exec ", 5000, "nested too deeply"},
        {"", "a;", 5000, "too many commands"},
        {"a", " b", 20000, "too many words"},
        {"git log", " --new a", 9, "too many flags"},
        {"git log -", "p", 100000, "too many flags"},
        {"kubectl get pod", " a", 1001, "combinations"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        CLEANUP(buf_release) struct buf buf = buf_with_limit(MIB);
        struct error err = {0};
        struct str text = {0};
        buf_add_text(&buf, rows[i].start);
        for (int k = 0; k < rows[i].times; k++)
            buf_add_text(&buf, rows[i].repeated);
        EXPECT_OK(buf_finish(&buf, &text, &err));
        check_rows(&(struct row){text.ptr, INVALID, rows[i].error}, 1);
    }
    check_rows(&(struct row){"kubectl get a,b,c,d -n1 -n2 -n3 -n4 -o1 -o2 -o3 -o4 -l1 -l2 -l3 -l4 "
                             "-L1 -L2 -L3 -L4",
                             INVALID, "combinations"},
               1);
}

TEST(what_runs)
{
    static const struct {
        const char *text, *run; /* with ' for " */
    } rows[] = {
        {"A=1 cat a 2>&1 | wc -l >>/n && true",
         "'steps':[{'when':'always','pipeline':[{'words':['cat','a'],'env':['A=1'],'redirects':"
         "[{'fd':2,'mode':'copy','from':1}]},{'words':['wc','-l'],'redirects':[{'fd':1,'mode':"
         "'append','path':'/n'}]}]},{'when':'success','pipeline':[{'words':['true']}]}]"},
        {"sh -c 'a || b' <f | c",
         "'steps':[{'when':'always','pipeline':[{'steps':[{'when':'always','pipeline':[{'words':"
         "['a']}]},{'when':'failure','pipeline':[{'words':['b']}]}],'redirects':[{'fd':0,'mode':"
         "'read','path':'f'}]},{'words':['c']}]}]"},
        {"/bin/sh -c 'a; b'",
         "'steps':[{'when':'always','pipeline':[{'words':['/bin/sh','-c','a; b']}]}]"},
        {"kubectl exec a -- ls", "'steps':[{'when':'always','pipeline':[{'words':['kubectl','exec',"
                                 "'--namespace=default','a','--','ls']}]}]"},
        {"kubectl get po -nx",
         "'steps':[{'when':'always','pipeline':[{'words':['kubectl','get','po','-nx']}]}]"},
        {"kubectl config view",
         "'steps':[{'when':'always','pipeline':[{'words':['kubectl','config','view']}]}]"},
        {"kubectl get po $x # y", "'shell':'kubectl get po $x # y'"},
        {"[\"umask\", \"0\"]", "'shell':'umask 0'"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * MIB);
        CLEANUP(buf_release) struct buf buf = buf_with_limit(MIB);
        struct error err = {0};
        const struct command *command = NULL;
        struct str got = {0};
        EXPECT_OK(parse(&arena, str_from(rows[i].text), &command, &err));
        command_put_run(&buf, command);
        EXPECT_OK(buf_finish(&buf, &got, &err));
        for (char *quote; (quote = strchr(buf.ptr, '"'));)
            *quote = '\'';
        EXPECT(str_is(got, rows[i].run), "%s: got %s", rows[i].text, got.ptr);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_shell),
        cmocka_unit_test(wrappers),
        cmocka_unit_test(opaque_shell),
        cmocka_unit_test(invalid_shell),
        cmocka_unit_test(flags),
        cmocka_unit_test(resources),
        cmocka_unit_test(flags_first_and_other_names),
        cmocka_unit_test(caps),
        cmocka_unit_test(what_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
