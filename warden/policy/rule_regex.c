#include "warden/policy/rule_regex.h"

#include "common/text.h"
#include "warden/policy/scope.h"

bool rule_regex_load(struct arena *arena, const struct node *node, struct str source,
                     enum regex_mode mode, const struct regex **out, struct error *err)
{
    if (text_has_control(source))
        return node_fail(node, err,
                         "the pattern has a control character; write it on one line in single "
                         "quotes, since double quotes turn \\b into a backspace");
    if (scope_is_named(source))
        return node_fail(node, err, "${session} and ${agent} can stand only in path conditions");
    return regex_new(arena, source, mode, out, err) || node_blame(node, err);
}
