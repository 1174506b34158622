#include "warden/policy/run/argv.h"
#include "warden/policy/run/kind.h"
#include "warden/policy/types/type.h"

struct command_run {
    const struct parameter *command; /* or else: */
    struct argv argv;
};

static bool load_command(struct arena *arena, const struct parameter *parameters,
                         const struct node *map, void *self, struct error *err)
{
    struct command_run *run = self;
    const struct node *list = node_get(map, "command");
    if (list && list->kind == NODE_LIST)
        return argv_load(arena, parameters, list, &run->argv, err);
    struct template template;
    if (!kind_require_template(arena, parameters, map, "command", &template, err))
        return false;
    run->command = template_sole_parameter(&template);
    return (run->command && run->command->type == &type_command) ||
           node_fail(
               node_get(map, "command"), err,
               "expected one parameter of type command, as in '${command}', or a list of words");
}

static bool put_command(struct arena *arena, struct buf *out, const void *self,
                        const struct value *parameters, const struct scope *scope,
                        struct error *err)
{
    const struct command_run *run = self;
    if (!run->command)
        return argv_put(arena, out, &run->argv, parameters, scope, err);
    command_put_run(out, value_field(parameters, run->command)->command);
    return true;
}

const struct run_kind kind_command = {
    .name = "command",
    .keys = "kind command",
    .size = sizeof(struct command_run),
    .load = load_command,
    .put = put_command,
};
