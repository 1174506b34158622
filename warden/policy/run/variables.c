#include "warden/policy/run/variables.h"

#include "common/json.h"

#include <ctype.h>

enum { NAME_MAX_BYTES = 128, VALUE_MAX_BYTES = 32 * KIB };

bool variables_check(const struct node *map, struct error *err)
{
    if (map && !node_expect(map, NODE_MAP, err))
        return false;
    NODE_EACH (node, map) {
        const struct str name = node->key->text;
        if (!str_is_name(name, "_", NAME_MAX_BYTES) || isdigit((unsigned char)name.ptr[0]))
            return node_fail(node->key, err,
                             "a variable's name is of A-Za-z0-9_, and starts with no digit");
        if (!node_expect(node, NODE_SCALAR, err))
            return false;
        if (node->text.len > VALUE_MAX_BYTES)
            return node_fail(node, err, "a variable can hold 32KiB at most; mount a file instead");
        if (str_find(node->text, STR("${")) < node->text.len)
            return node_fail(node, err, "nothing is filled in here; write the value itself");
    }
    return true;
}

void variables_put(struct buf *out, const struct node *map)
{
    if (!node_first(map))
        return;
    json_open(out, "env", '{');
    NODE_EACH (node, map)
        json_put_string(out, node->key->text.ptr, node->text);
    json_close(out, '}');
}
