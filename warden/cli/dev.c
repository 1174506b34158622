/* warden dev - a whole private installation, in the foreground. */
#include "common/clock.h"
#include "common/log.h"
#include "common/program.h"
#include "common/text.h"
#include "warden/cli/commands.h"
#include "warden/cli/dev/folder.h"
#include "warden/cli/dev/stack.h"
#include "warden/policy/command/shell.h"
#include "warden/server/reloader.h"
#include "warden/server/rules_loader.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char usage[] =
    "usage: warden dev [--rules PATH] [--dir DIR]\n"
    "\n"
    "Run a private Kafka, PostgreSQL, warden and executor on loopback, until Ctrl-C or SIGTERM.\n"
    "DIR/env appears when they are ready, with the settings for the other commands.\n"
    "A changed rule file or SIGHUP reloads the rules.\n"
    "\n"
    "  --rules PATH  the rule file or folder (default: DIR/rules.yaml, at first an example)\n"
    "  --dir DIR     where data, keys and logs are kept from run to run (default: .warden)\n"
    "\n"
    "Example: warden dev --rules rules.yaml\n";

static volatile sig_atomic_t hung_up;

static void on_hangup(int number)
{
    (void)number;
    hung_up = 1;
}

static bool announce(struct stack *stack, const char *dir, int64_t took, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    CLEANUP(buf_release) struct buf out = buf_with_limit(MIB);
    struct str env = {0};
    struct str link = {0};
    struct str text = {0};
    /* A link signs in whoever reads it, so it stays out of log files. */
    if (!arena_printf(&arena, &env, err, "%s%s/" FOLDER_ENV, dir[0] == '-' ? "./" : "", dir) ||
        (isatty(STDOUT_FILENO) && !stack_link(stack, &arena, &link, err)))
        return false;

    buf_printf(&out, "\nReady in %.1f s. Ctrl-C stops everything; the data stays.\n\n",
               (double)took / SECOND_MS);
    buf_printf(&out, "  Rules     %s\n", getenv("WARDEN_RULES"));
    buf_printf(&out, "  Kafka     %s\n", getenv("WARDEN_KAFKA"));
    if (link.len)
        buf_printf(&out, "  Sign in   %.*s\n", STR_ARG(link));
    else
        buf_printf(&out, "  Web       %s (`warden user link " STACK_ADMIN "` signs you in)\n",
                   getenv("WARDEN_URL"));
    buf_add_text(&out, "  Settings  . ");
    shell_add_quoted(&out, env);
    buf_add_text(&out, "\n\n");
    if (!buf_finish(&out, &text, err))
        return false;
    text_print(text, TEXT_KEEP_LINES);
    fflush(stdout);
    return true;
}

struct dev_rules {
    struct str path; /* absolute */
    struct reloader *reloader;
    struct rules *current;
};

static void release_rules(struct dev_rules *rules)
{
    reloader_free(rules->reloader);
    rules_free(rules->current);
}

static bool load_first(struct arena *arena, const char *path, struct dev_rules *rules,
                       struct error *err)
{
    return folder_absolute(arena, path, &rules->path, err) &&
           reloader_start(rules->path.ptr, true, &rules->reloader, &rules->current, err);
}

/* The warden reads the files for itself, so it is told only if they are still those we judged. */
static bool reload(struct stack *stack, struct dev_rules *rules, struct error *err)
{
    CLEANUP(rules_freep) struct rules *next = NULL;
    struct error doubt;
    if (!reloader_poll(rules->reloader, rules->current, &next, &doubt, err))
        return false;
    if (!next)
        return true;
    if (doubt.text[0]) { /* nothing new can be used yet, so there is nothing to prepare */
        kill(stack->servers[SERVER_WARDEN].pid, RULES_LOADER_LOOK_SIGNAL);
        log_warning("%s, so it may be half written. The stricter verdict of the old and the new "
                    "rules holds; if the change is meant, run `kill -HUP %d`",
                    doubt.text, getpid());
        return true;
    }
    if (!stack_prepare(stack, next, err))
        return false;
    if (reloader_is_current(rules->reloader)) {
        kill(stack->servers[SERVER_WARDEN].pid, SIGHUP);
        rules_free(rules->current);
        rules->current = TAKE(next);
    }
    return true;
}

static bool serve(const char *dir, struct dev_rules *rules, struct error *err)
{
    const bool had_terminal = isatty(STDERR_FILENO);
    const int64_t began = clock_monotonic_ms();
    log_info("starting Kafka, PostgreSQL, a warden and an executor in %s", dir);
    CLEANUP(stack_stop) struct stack stack = {0};
    if (!stack_start(&stack, rules->path.ptr, rules->current, err) ||
        !announce(&stack, dir, clock_monotonic_ms() - began, err))
        return program_stopping();

    while (program_pause(100)) {
        if (!stack_check(&stack, err))
            return program_stopping();
        if (hung_up) {
            hung_up = 0;
            if (had_terminal && !isatty(STDERR_FILENO))
                break; /* the signal's first meaning: our terminal was closed */
            reloader_ask(rules->reloader);
        }
        if (!reload(&stack, rules, err) && !program_stopping())
            log_error("the old rules stay: %s", err->text);
    }
    log_info("stopping");
    return true;
}

int cmd_dev(int argc, char **argv)
{
    const char *given_rules = NULL;
    const char *dir = ".warden";
    const struct option_spec specs[] = {
        {"rules", .value = &given_rules},
        {"dir", .value = &dir},
        {0},
    };
    options_parse(&(struct options){usage, specs, 0, 0}, argc, argv);
    program_catch_stop();
    sigaction(SIGHUP, &(struct sigaction){.sa_handler = on_hangup, .sa_flags = SA_RESTART}, NULL);
    signal(SIGCHLD, SIG_DFL); /* if inherited as ignored, we could not wait for children */

    struct error err = {0};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    CLEANUP(release_rules) struct dev_rules rules = {0};
    if (given_rules && !load_first(&arena, given_rules, &rules, &err))
        return options_fail(EXIT_USAGE, &err);
    if (!folder_enter(dir, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    if (!given_rules &&
        !(folder_add_starter_rules(&err) && load_first(&arena, FOLDER_RULES, &rules, &err)))
        return options_fail(EXIT_USAGE, &err);

    if (serve(dir, &rules, &err))
        return EXIT_DONE;
    error_add_context(&err, "in %s", dir);
    return options_fail(EXIT_NOT_DONE, &err);
}
