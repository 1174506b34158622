/* Writes what an executor runs. docs/messages.md has the format. */
#include "warden/policy/command/part.h"

static void put_words(struct buf *out, const char *key, struct words words)
{
    if (words.count == 0)
        return;
    json_open(out, key, '[');
    for (size_t i = 0; i < words.count; i++)
        json_put_string(out, NULL, words.items[i].text);
    json_close(out, ']');
}

static void put_redirects(struct buf *out, const struct exec_context *own)
{
    static const char *const modes[] = {[REDIRECT_READ] = "read",
                                        [REDIRECT_WRITE] = "write",
                                        [REDIRECT_APPEND] = "append",
                                        [REDIRECT_COPY] = "copy"};
    if (own->redirect_count == 0)
        return;
    json_open(out, "redirects", '[');
    for (size_t i = 0; i < own->redirect_count; i++) {
        const struct redirect *redirect = &own->redirects[i];
        json_open(out, NULL, '{');
        json_put_int(out, "fd", redirect->fd);
        json_put_text(out, "mode", modes[redirect->mode]);
        if (redirect->mode == REDIRECT_COPY)
            json_put_int(out, "from", redirect->from);
        else
            json_put_string(out, "path", redirect->target.text);
        json_close(out, '}');
    }
    json_close(out, ']');
}

// NOLINTNEXTLINE(misc-no-recursion): the parser caps the depth
static void put_steps(struct buf *out, const struct simple_command *commands, size_t count,
                      bool with_words)
{
    static const char *const whens[] = {[SHELL_OPERATOR_ALWAYS] = "always",
                                        [SHELL_OPERATOR_SUCCESS] = "success",
                                        [SHELL_OPERATOR_FAILURE] = "failure"};
    json_open(out, "steps", '[');
    for (size_t i = 0; i < count;) {
        REQUIRE(commands[i].op != SHELL_OPERATOR_PIPE);
        json_open(out, NULL, '{');
        json_put_text(out, "when", whens[commands[i].op]);
        json_open(out, "pipeline", '[');
        do {
            const struct simple_command *command = &commands[i];
            json_open(out, NULL, '{');
            if (command->unwrapped)
                put_steps(out, command + 1, command->inner, with_words);
            else if (with_words)
                put_words(out, "words", command->words);
            put_words(out, "env", command->exec_context->env);
            put_redirects(out, command->exec_context);
            json_close(out, '}');
            i += 1 + command->inner;
        } while (i < count && commands[i].op == SHELL_OPERATOR_PIPE);
        json_close(out, ']');
        json_close(out, '}');
    }
    json_close(out, ']');
}

void command_put_run(struct buf *out, const struct command *command)
{
    if (command->script.opaque)
        json_put_string(out, "shell", command->shell);
    else
        put_steps(out, command->script.commands, command->script.count, true);
}

void steps_put_outline(struct buf *out, const struct command *command)
{
    put_steps(out, command->script.commands, command->script.count, false);
}

void command_open_words(struct buf *out)
{
    json_open(out, "steps", '[');
    json_open(out, NULL, '{');
    json_put_text(out, "when", "always");
    json_open(out, "pipeline", '[');
    json_open(out, NULL, '{');
    json_open(out, "words", '[');
}

void command_close_words(struct buf *out)
{
    for (const char *bracket = "]}]}]"; *bracket; bracket++)
        json_close(out, *bracket);
}
