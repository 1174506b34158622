#include "warden/hook/hook.h"

#include "common/io.h"
#include "common/text.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define BLOCKED "warden blocked this call: "

static const char usage_format[] =
    "usage: warden hook %s [--wait TIME] [--tool NAME]... [--workdir DIR] [--config FILE]\n"
    "\n"
    "For a coding agent to start before each tool call; `warden hook install` sets that up. It\n"
    "reads the agent's event on standard input, and asks the warden at WARDEN_URL with the token\n"
    "in WARDEN_AGENT_TOKEN. The agent does the work.\n"
    "\n"
    "  --wait TIME     how long to wait for a person, or 0; default: 45s\n"
    "  --tool NAME     ask for this tool of the agent's under its own name\n"
    "  --workdir DIR   the project's folder; default: the one that the agent names\n"
    "  --config FILE   the settings; default: $WARDEN_CONFIG\n"
    "\n"
    "Exits with 0 if the call is allowed, and with 2, which blocks it, in every other case.\n"
    "\n"
    "Example: warden hook %s <event.json";

static void on_signal(int number)
{
    static const char late[] = BLOCKED "no answer came in time. Make the same call again.\n";
    static const char stopped[] = BLOCKED "its hook was ended by a signal.\n";
    const struct str text = number == SIGALRM ? (struct str){late, sizeof late - 1}
                                              : (struct str){stopped, sizeof stopped - 1};
    (void)!write(STDERR_FILENO, text.ptr, text.len);
    _exit(HOOK_BLOCKS);
}

static void catch_signals(void)
{
    static const int deadly[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP, SIGABRT,
                                 SIGBUS,  SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2, SIGALRM,
                                 SIGTERM, SIGXCPU, SIGXFSZ, SIGSYS};
    const struct sigaction action = {.sa_handler = on_signal};
    for (size_t i = 0; i < ARRAY_LEN(deadly); i++)
        sigaction(deadly[i], &action, NULL);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
}

bool hook_read_wait(const char *flag, int64_t *ms, struct error *err)
{
    *ms = flag ? 0 : HOOK_WAIT_MS;
    if (flag && !str_is_among(str_from(flag), "0 0s") && !clock_parse_span(str_from(flag), ms, err))
        return fail_context(err, "--wait");
    return *ms <= HOOK_WAIT_MAX_MS ||
           fail(err, ERR_INVALID, "--wait is %s at most", clock_format_span(HOOK_WAIT_MAX_MS).text);
}

static bool read_call(struct arena *arena, const struct event_options *options,
                      struct hook_call *out, struct error *err)
{
    CLEANUP(buf_release) struct buf input = buf_with_limit(EVENT_MAX_BYTES);
    struct str text;
    if (!io_read_all(STDIN_FILENO, &input, err) || !buf_finish(&input, &text, err))
        return fail_context(err, "cannot read the event");
    return event_read(arena, options, text, out, err);
}

static int block(const struct error *why)
{
    CLEANUP(buf_release) struct buf line = buf_with_limit(16 * KIB);
    buf_add_text(&line, BLOCKED);
    text_add_visible(&line, str_from(why->text), TEXT_ONE_LINE);
    struct error ignored;
    struct str text = STR(BLOCKED "no memory");
    (void)!buf_finish(&line, &text, &ignored);
    fprintf(stderr, "%.*s\n", STR_ARG(text));
    return HOOK_BLOCKS;
}

int hook_run(int argc, char **argv, hook_finder *find_server)
{
    catch_signals();
    const struct hook_agent *agent = hook_agent_named(argv[0]);
    REQUIRE(agent);
    struct hook_flags flags = {0};
    const char *workdir = NULL, *config_path = NULL;
    if (agent->project_variable)
        workdir = getenv(agent->project_variable);
    const struct option_spec specs[] = {
        {"wait", .value = &flags.wait},
        {"tool", .list = &flags.tools},
        {"workdir", .value = &workdir},
        {"config", .value = &config_path},
        {0},
    };
    char usage[sizeof usage_format + 64];
    snprintf(usage, sizeof usage, usage_format, agent->name, agent->name);
    options_parse(&(struct options){usage, specs, 0, 0}, argc, argv);

    struct error err = {0};
    int64_t wait_ms = 0;
    if (!hook_read_wait(flags.wait, &wait_ms, &err))
        return block(&err);
    alarm((unsigned)((wait_ms + HOOK_OVERTIME_MS) / SECOND_MS));

    CLEANUP(arena_release) struct arena arena = arena_with_limit(EVENT_ARENA_BYTES);
    const struct event_options options = {
        agent, str_from(workdir), {flags.tools.items, flags.tools.count}};
    struct hook_server server = {0};
    struct hook_call call;
    if (!find_server(&arena, config_path, &server, &err) ||
        !read_call(&arena, &options, &call, &err) ||
        (call.count > 0 && !ask_for_call(&arena, &server, &call, wait_ms, &err)))
        return block(&err);
    return EXIT_DONE;
}
