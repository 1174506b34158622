#include "warden/policy/run/kind.h"
#include "warden/policy/types/type.h"

struct code_run {
    struct str language;
    struct template source;
};

/* Whether the operator has said what its text can be. */
static bool is_confined(const struct parameter *parameter)
{
    return parameter->pattern || parameter->choice_count > 0 || parameter->type == &type_integer ||
           parameter->type == &type_number || parameter->type == &type_boolean;
}

static bool is_on_own_lines(const struct template *source, size_t i)
{
    return (i == 0 || str_ends(source->pieces[i - 1].text, STR("\n"))) &&
           (i + 1 == source->count || str_starts(source->pieces[i + 1].text, STR("\n")));
}

static bool load_code(struct arena *arena, const struct parameter *parameters,
                      const struct node *map, void *self, struct error *err)
{
    struct code_run *run = self;
    const struct template *source = &run->source;
    if (!kind_require_choice(map, "language", "python shell", &run->language, err) ||
        !kind_require_template(arena, parameters, map, "source", &run->source, err))
        return false;
    for (size_t i = 0; i < source->count; i++) {
        const struct parameter *parameter = source->pieces[i].parameter;
        if (parameter && parameter->type == &type_command)
            return node_fail(node_get(map, "source"), err,
                             "a command that was judged must not be read again as code; use "
                             "kind: command");
        if (parameter && !is_confined(parameter) &&
            !(parameter->type == &type_string && is_on_own_lines(source, i)))
            return node_fail(node_get(map, "source"), err,
                             "the parameter \"%.*s\" could hold any code here; give it a pattern "
                             "or one_of or, if it is a string of code, a line of its own",
                             STR_ARG(parameter->name));
    }
    return true;
}

static bool put_code(struct arena *arena, struct buf *out, const void *self,
                     const struct value *parameters, const struct scope *scope, struct error *err)
{
    const struct code_run *run = self;
    struct str source;
    if (!template_fill(arena, &run->source, parameters, scope, &source, err))
        return false;
    json_put_string(out, "language", run->language);
    json_put_string(out, "source", source);
    return true;
}

const struct template *kind_code_python(const void *self)
{
    const struct code_run *run = self;
    return str_is(run->language, "python") ? &run->source : NULL;
}

const struct run_kind kind_code = {
    .name = "code",
    .keys = "kind language source",
    .size = sizeof(struct code_run),
    .load = load_code,
    .put = put_code,
};
