/* command - the steps that the rules judged, run word for word with no shell to read them again.
 * Only an opaque command, which a rule has to allow as such, goes to a shell.
 */
#include "executor/tools/process.h"
#include "executor/tools/tool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { COPY = -1, UNKNOWN_MODE = -2 };

/* The flags to open a redirect's path with. */
static int redirect_flags(const struct json *redirect)
{
    const struct str mode = json_get_string(redirect, "mode");
    if (str_is(mode, "read"))
        return O_RDONLY;
    if (str_is(mode, "write"))
        return O_WRONLY | O_CREAT | O_TRUNC;
    if (str_is(mode, "append"))
        return O_WRONLY | O_CREAT | O_APPEND;
    return str_is(mode, "copy") ? COPY : UNKNOWN_MODE;
}

/* 0 to 2, or -1. */
static int standard_fd(const struct json *redirect, const char *key)
{
    int64_t fd = 0;
    return json_get_int(redirect, key, &fd) && fd >= 0 && fd <= STDERR_FILENO ? (int)fd : -1;
}

static bool is_word(const struct json *value)
{
    return json_is(value, JSON_STRING) && !str_has(value->text, '\0');
}

static bool is_assignment(const struct json *value)
{
    return is_word(value) && value->text.ptr[0] != '=' && str_has(value->text, '=');
}

static bool is_redirect(const struct json *redirect)
{
    const int flags = redirect_flags(redirect);
    return flags != UNKNOWN_MODE && standard_fd(redirect, "fd") >= 0 &&
           (flags == COPY ? standard_fd(redirect, "from") >= 0
                          : is_word(json_get(redirect, "path")));
}

/* An absent list is an empty one. */
static bool is_list_of(const struct json *list, bool (*is_item)(const struct json *))
{
    JSON_EACH (item, list)
        if (!is_item(item))
            return false;
    return !list || json_is(list, JSON_ARRAY);
}

static bool is_step(const struct json *step);

static bool is_element(const struct json *element)
{
    const struct json *words = json_get(element, "words"), *steps = json_get(element, "steps");
    return !words != !steps && is_list_of(words, is_word) && is_list_of(steps, is_step) &&
           is_list_of(json_get(element, "env"), is_assignment) &&
           is_list_of(json_get(element, "redirects"), is_redirect);
}

static bool is_step(const struct json *step)
{
    const struct str when = json_get_string(step, "when");
    const struct json *pipeline = json_get(step, "pipeline");
    return (str_is(when, "always") || str_is(when, "success") || str_is(when, "failure")) &&
           json_first(pipeline) && is_list_of(pipeline, is_element);
}

static bool command_check(const struct json *run, const struct sandbox_spec *spec,
                          struct error *err)
{
    (void)spec;
    const struct json *steps = json_get(run, "steps"), *shell = json_get(run, "shell");
    if (shell ? !steps && is_word(shell) : json_first(steps) && is_list_of(steps, is_step))
        return true;
    return fail(err, ERR_INVALID, "a command needs well-formed `steps` or `shell`, with no NUL");
}

/* From here to become_element(), in the child. */

static void move_fd(int from, int to)
{
    if (from != to && (dup2(from, to) < 0 || close(from) < 0))
        _exit(process_complain(PROCESS_FAILED, "dup2"));
}

static void apply_redirect(const struct json *redirect)
{
    const int flags = redirect_flags(redirect);
    const char *path = json_get_string(redirect, "path").ptr;
    const int fd = flags == COPY ? dup(standard_fd(redirect, "from")) : open(path, flags, 0666);
    if (fd < 0)
        _exit(process_complain(PROCESS_FAILED, flags == COPY ? "dup" : path));
    move_fd(fd, standard_fd(redirect, "fd"));
}

static int run_steps(const struct json *steps);

// NOLINTNEXTLINE(misc-no-recursion): the JSON parser caps the depth
static _Noreturn void become_element(const struct json *element)
{
    JSON_EACH (redirect, json_get(element, "redirects"))
        apply_redirect(redirect);
    JSON_EACH (assignment, json_get(element, "env"))
        if (putenv((char *)assignment->text.ptr) != 0)
            _exit(process_complain(PROCESS_FAILED, "putenv"));

    const struct json *words = json_get(element, "words");
    if (!words || !words->count)
        _exit(run_steps(json_get(element, "steps")));
    char **argv = process_argv(words);
    if (!argv)
        _exit(process_complain(PROCESS_FAILED, "calloc"));
    process_become(argv);
}

/* Whether it is a program for which nothing has to be set up. */
static bool is_bare(const struct json *element)
{
    return json_first(json_get(element, "words")) && !json_first(json_get(element, "env")) &&
           !json_first(json_get(element, "redirects"));
}

/* Starts one element that reads *input, and leaves there what the next one reads. */
// NOLINTNEXTLINE(misc-no-recursion): the JSON parser caps the depth
static pid_t start_element(const struct json *element, int *input)
{
    if (*input < 0 && !element->next && is_bare(element)) {
        CLEANUP(freep) char **argv = process_argv(json_get(element, "words"));
        return argv ? process_start(argv) : -1;
    }
    int ends[2] = {-1, -1};
    if (element->next && pipe(ends) < 0)
        return -1;
    const pid_t child = fork();
    if (child == 0) {
        closep(&ends[0]);
        if (*input >= 0)
            move_fd(*input, STDIN_FILENO);
        if (ends[1] >= 0)
            move_fd(ends[1], STDOUT_FILENO);
        become_element(element);
    }
    closep(input);
    closep(&ends[1]);
    *input = ends[0];
    return child;
}

// NOLINTNEXTLINE(misc-no-recursion): the JSON parser caps the depth
static int run_pipeline(const struct json *pipeline)
{
    CLEANUP(freep) pid_t *children = calloc(pipeline->count, sizeof *children);
    if (!children)
        return process_complain(PROCESS_FAILED, "calloc");
    CLEANUP(closep) int input = -1;
    size_t count = 0;
    JSON_EACH (element, pipeline)
        if ((children[count++] = start_element(element, &input)) < 0)
            _exit(process_complain(PROCESS_CANNOT_RUN, "fork"));
    return process_wait(children, count);
}

/* A lone `cd FOLDER`, which no program could do for the steps after it. Else NULL. */
static const char *cd_target(const struct json *pipeline)
{
    const struct json *words = json_get(pipeline->first, "words");
    const bool lone = pipeline->count == 1 && pipeline->first->count == 1;
    return lone && words && words->count == 2 && str_is(words->first->text, "cd")
               ? words->first->next->text.ptr
               : NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): the JSON parser caps the depth
static int run_steps(const struct json *steps)
{
    int code = 0;
    JSON_EACH (step, steps) {
        if (str_is(json_get_string(step, "when"), code == 0 ? "failure" : "success"))
            continue;
        const struct json *pipeline = json_get(step, "pipeline");
        const char *folder = cd_target(pipeline);
        if (folder)
            code = chdir(folder) == 0 ? 0 : process_complain(PROCESS_FAILED, folder);
        else
            code = run_pipeline(pipeline);
    }
    return code;
}

static struct str command_script(const struct json *run)
{
    return json_get_string(run, "shell");
}

static int command_run(const struct json *run, const struct sandbox_spec *spec)
{
    (void)spec;
    return command_script(run).ptr ? process_run_shell() : run_steps(json_get(run, "steps"));
}

const struct tool tool_command = {
    .kind = "command",
    .starts_programs = true,
    .check = command_check,
    .script = command_script,
    .run = command_run,
};
