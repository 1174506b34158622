/* Prints a line of JSON for each line of shell on standard input: its steps, or why it is opaque or
 * invalid. It runs nothing. tests/recorded/test_shell_corpus.py holds it against another parser. */
#include "warden/policy/command/part.h"

#include <stdio.h>
#include <stdlib.h>

static void put_opaque(struct buf *out, const struct script *script)
{
    json_put_text(out, "opaque", script->opaque);
    json_open(out, "programs", '[');
    for (size_t i = 0; i < script->count; i++) {
        if (script->commands[i].words.count > 0)
            json_put_string(out, NULL, script->commands[i].words.items[0].text);
    }
    json_close(out, ']');
}

static void describe(struct buf *out, struct str text)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * MIB);
    const struct json value = {.type = JSON_STRING, .text = text};
    const struct command *command = NULL;
    struct error err = {0};

    json_open(out, NULL, '{');
    if (!command_parse(&arena, NULL, &value, &command, &err))
        json_put_text(out, "invalid", err.text);
    else if (command_is_opaque(command))
        put_opaque(out, &command->script);
    else
        command_put_run(out, command);
    json_close(out, '}');
}

int main(void)
{
    char *line = NULL;
    size_t size = 0;
    for (ssize_t len; (len = getline(&line, &size, stdin)) > 0;) {
        CLEANUP(buf_release) struct buf out = buf_with_limit(MIB);
        struct error err = {0};
        struct str json = {0};
        describe(&out, (struct str){line, (size_t)len - (line[len - 1] == '\n')});
        REQUIRE(buf_finish(&out, &json, &err));
        printf("%.*s\n", STR_ARG(json));
    }
    free(line);
    return 0;
}
