/* A template of `run` loses no text, and a value that is put into it is not read again. */
#include "tests/fuzz/fuzz.h"

#include "warden/policy/run/template.h"
#include "warden/policy/scope.h"

static const struct value *the_parameters(void)
{
    static struct arena arena;
    static struct parameter declared;
    static struct value value;
    if (!value.present) {
        arena = arena_with_limit(MIB);
        struct error err = {0};
        struct value_reading reading = {.arena = &arena, .scope = &scope_example};
        const struct node *map = NULL;
        const struct json *json = NULL;
        value.declared = &declared;
        REQUIRE(node_parse(&arena, "", STR("{a: {type: string}, b: {type: string}}"), &map, &err) &&
                parameter_load_all(&arena, programs_none(), map, &declared, &err) &&
                json_parse(&arena, STR("{\"a\": \"${b}\", \"b\": \"${a}\"}"), 2, &json, &err) &&
                value_read(&reading, json, &value, &err));
    }
    return &value;
}

FUZZ_TARGET(template)
{
    const struct value *parameters = the_parameters();
    struct error err = {0};
    struct node node = {.kind = NODE_SCALAR, .quoted = true, .file = "in"};
    struct template template;
    struct str filled;
    if (str_has(input, '\0') || !arena_copy(arena, input, &node.text, &err) ||
        !FUZZ_ACCEPTS(template_load(arena, parameters->declared, &node, &template, &err)))
        return;
    REQUIRE(template_fill(arena, &template, parameters, &scope_example, &filled, &err));
    if (str_find(input, STR("${")) == input.len)
        REQUIRE(template_is_fixed(&template) && str_equal(filled, input));
    else if (str_find(input, STR("$${")) == input.len && !scope_is_named(input))
        REQUIRE(filled.len == input.len && !str_equal(filled, input));
}
