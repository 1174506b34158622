/* What stands between hostile text and a page: templates, URLs and the description of actions. */
#include "common/urlencode.h"
#include "tests/unit/unit.h"
#include "warden/present/describe.h"
#include "warden/present/describe_changes.h"
#include "warden/web/template.h"

#include <json-c/json_tokener.h>
#include <string.h>

TEST(templates_escape_and_choose)
{
    static const struct {
        const char *source, *data, *want; /* want NULL: the template is refused */
    } rows[] = {
        {"a{{x}}b", "{\"x\":\"<&>\\\"'\"}", "a&lt;&amp;&gt;&quot;&#39;b"},
        {"{{x}}", "{\"x\":\"{{y}}\",\"y\":1}", "{{y}}"},
        {"{{x}}", "{\"x\":\"a\\n\\u0000\\u202e\"}", "a\\n\\u{0}\\u{202E}"},
        {"{{line x}}", "{\"x\":\"\xff<\"}", "\uFFFD&lt;"},
        {"{{line x}}", "{\"x\":\"\\\\n\\n\\t\"}", "\\n<mark>\\n\\t</mark>"},
        {"{{lines x}}", "{\"x\":\"é\\r\\n\\t\"}", "é<mark>\\u{D}</mark>\n\t"},
        {"{{#x}}{{.}}{{y}}{{/x}}", "{\"x\":[1,2],\"y\":\",\"}", "1,2,"},
        {"{{#x}}{{y}}{{/x}}{{y}}", "{\"x\":{\"y\":1},\"y\":2}", "12"},
        {"{{#x}}a{{^y}}b{{/y}}{{/x}}{{^x}}c{{/x}}", "{\"x\":0}", "c"},
        {"{{^a}}1{{/a}}{{^b}}2{{/b}}{{^c}}3{{/c}}", "{\"a\":[],\"b\":true,\"c\":\"\"}", "13"},
        {"{{#x}}", "{}", NULL},
        {"{{#x}}{{/y}}", "{}", NULL},
        {"{{/x}}", "{}", NULL},
        {"{{x", "{}", NULL},
        {"{{raw x}}", "{}", NULL},
        {"{{>missing}}", "{}", NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        CLEANUP(buf_release) struct buf out = buf_with_limit(MIB);
        struct error err = {0};
        struct str got = {0};
        struct json_object *data = json_tokener_parse(rows[i].data);
        EXPECT(data, "%s is not JSON", rows[i].data);
        const bool ok = template_render(&out, str_from(rows[i].source), NULL, data, &err);
        json_object_put(data);
        EXPECT_OK(buf_finish(&out, &got, &err));
        EXPECT(rows[i].want ? ok && str_is(got, rows[i].want) : !ok, "%s: got %s %s",
               rows[i].source, got.ptr, err.text);
    }
}

TEST(fields_are_decoded)
{
    static const struct {
        const char *fields;
        struct str want;
    } rows[] = {
        {"ba=0&a=1&a=2", STR_INIT("1")},
        {"a=x+y%2B%26=", STR_INIT("x y+&=")},
        {"a=%00%fF", STR_INIT("\0\xff")},
        {"a=%zz%4", STR_INIT("%zz%4")},
        {"&&a", STR_INIT("")},
        {"b=1", {0}},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
        struct error err = {0};
        struct str got = {0};
        EXPECT_OK(url_field(&arena, str_from(rows[i].fields), "a", &got, &err));
        EXPECT(str_equal(got, rows[i].want) && !got.ptr == !rows[i].want.ptr, "%s", rows[i].fields);
    }
}

static void add_facts(struct buf *out, struct facts facts)
{
    for (size_t i = 0; i < facts.count; i++)
        buf_printf(out, "%.*s(%.*s)=%.*s;", STR_ARG(facts.items[i].label),
                   STR_ARG(facts.items[i].remark), STR_ARG(facts.items[i].text));
}

#define STEPS(element) "{'run':{'steps':[{'when':'always','pipeline':[" element "]}]}}"

/* JSON with single quotes. */
static const struct json *parse_row(struct arena *arena, const char *row)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(MIB);
    struct error err = {0};
    struct str text = {0};
    const struct json *value = NULL;
    for (const char *c = row; *c; c++)
        buf_add_byte(&json, (char)(*c == '\'' ? '"' : *c));
    EXPECT_OK(buf_finish(&json, &text, &err));
    EXPECT_OK(json_parse(arena, text, JSON_MESSAGE_DEPTH, &value, &err));
    return value;
}

TEST(descriptions_leave_nothing_out)
{
    static const struct {
        const char *action, *part; /* ' stands for " in the action */
    } rows[] = {
        {STEPS("{'words':['A=1','b=2','*','']}"), "Command()='A=1' b=2 '*' '';"},
        {STEPS("{'steps':[{'when':'always','pipeline':[{'words':['a']}]}],"
               "'redirects':[{'fd':2,'mode':'write','path':'/x y'}]}"),
         "=( a ) 2> '/x y';"},
        {STEPS("{'words':['a'],'user':'root'}"), "\"user\": \"root\""},
        {STEPS("{'words':['a'],'redirects':[{'fd':1,'mode':'tee','path':'/x'}]}"), "\"tee\""},
        {"{'run':{'kind':'new','far':'https://a'}}", "kind()=new;far()=https://a;"},
        {"{'sandbox':{'secrets':['key']}}", "secrets(a list)=[\n  \"key\"\n];"},
        {"{'sandbox':{'mounts':[{'host':'/a','at':'/b','write':false,'suid':true}]}}", "suid"},
        {"{'sandbox':{'network':[],'memory':1048576,'disk':1025}}",
         "Network()=none;Memory()=1 MiB;Disk()=1025 bytes;"},
        {"{'sandbox':{'inputs':[{'name':'a','text':'x\\nb'},{'name':'c','host':'/d'}]}}",
         "Inputs()=a, with this text:\n    x\n    b\nc, a copy of the host's /d;"},
        {"{'sandbox':{'inputs':[{'name':'a','text':'','mode':1}]}}", "\"mode\": 1"},
        {"{'sandbox':{'outputs':['a','b'],'workspace':{'expires_ms':7200000}}}",
         "Files returned()=a, b;Workspace()=the session's, which is then kept for 2h;"},
        {"{'sandbox':{'time_ms':3661001}}", "3661001"},
        {"{'parameters':{'a':'1','b':1,'c':'','d':{'':{}}}}",
         "a()=1;b(a number)=1;c(empty)=;d(an object)={\n  \"\": {}\n};"},
        {"{'run':{'source':'a\\nb'},'parameters':{'p':'a\\nb','q':'a\\nc'}}",
         "Code(2 lines)=a\nb;p(the same as Code above)=;q(2 lines)=a\nc;"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
        CLEANUP(buf_release) struct buf out = buf_with_limit(MIB);
        struct error err = {0};
        struct str text = {0};
        struct description description = {0};
        EXPECT_OK(describe_action(&arena, parse_row(&arena, rows[i].action), &description, &err));
        add_facts(&out, description.run);
        add_facts(&out, description.parameters);
        add_facts(&out, description.sandbox);
        EXPECT_OK(buf_finish(&out, &text, &err));
        EXPECT(strstr(text.ptr, rows[i].part), "%s: got %s", rows[i].action, text.ptr);
    }
}

TEST(change_sets_say_what_they_do_not_show)
{
    static const struct {
        const char *changes, *part;
        bool has_content;
    } rows[] = {
        {"{'skipped':[{'path':'/p','why':'a FIFO'}]}", "/p (a FIFO)\n", false},
        {"{'conflicts':['/a\\n']}", "/a\\n\n", false},
        {"{'ignored':2}", "2 files that git ignores", false},
        {"{'files':[{'path':'/a','diff_cut':true}]}", "no room for the diff of 1 file.", true},
        {"{'files':[{'path':'/a','plus':1,'masked':true}]}", "where it says [masked]", true},
        {"{'files':[{'path':'/a','binary':true}]}", "/a (binary)", true},
        {"{'files':[{'path':'/a','type':'folder','holds':7}]}", "with 7 changed files", true},
        {"{'deleted':2,'omitted':['/b'],'files':[{'path':'/a','change':'deleted','minus':1},"
         "{'path':'/b','change':'deleted'}]}",
         "1 file: 1 deleted; 1 left out", false},
        {"{'git':[{'commits':[{'id':'a','differs':true}]}]}", "(differs from the diffs)", true},
        {"{'git':[{'commits':[{'id':'index'}],'more_commits':2}]}", "2 commits\n", true},
        {"{'git':[{'refs':[{'name':'r','old':'a','rewrites':true}]}]}", "history, deleted", true},
        {"{'git':[{'unverified':'why'}]}", "could not be verified in 1 checkout", true},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
        CLEANUP(buf_release) struct buf out = buf_with_limit(MIB);
        struct error err = {0};
        struct str text = {0};
        struct changes_description got = {0};
        EXPECT_OK(describe_changes(&arena, parse_row(&arena, rows[i].changes), &got, &err));
        buf_printf(&out, "%.*s\n", STR_ARG(got.summary));
        for (size_t j = 0; j < CHANGE_GROUP_COUNT; j++)
            describe_change_group(&out, &got.groups[j], "", SIZE_MAX);
        for (size_t j = 0; j < got.note_count; j++)
            buf_add(&out, got.notes[j]);
        EXPECT_OK(buf_finish(&out, &text, &err));
        EXPECT(strstr(text.ptr, rows[i].part) && got.has_content == rows[i].has_content,
               "%s: got %s", rows[i].changes, text.ptr);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(templates_escape_and_choose),
        cmocka_unit_test(fields_are_decoded),
        cmocka_unit_test(descriptions_leave_nothing_out),
        cmocka_unit_test(change_sets_say_what_they_do_not_show),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
