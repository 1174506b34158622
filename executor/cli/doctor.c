/* doctor - which layers of the sandbox hold here, and what to do about the others. */
#include "common/doctor_output.h"
#include "executor/cli/commands.h"
#include "executor/database/role_check.h"
#include "executor/host/levels.h"
#include "executor/report/report.h"
#include "executor/runner.h"
#include "executor/sandbox/sandbox.h"

#include <stdio.h>
#include <unistd.h>

#define ARENA_BYTES (8 * MIB)

static const char usage[] = "usage: warden-executor doctor [--read-only SECRETS] [--config FILE]\n"
                            "\n"
                            "The same as `warden doctor`.\n"
                            "\n"
                            "  --read-only  the databases that are only read, by their secrets\n"
                            "\n"
                            "Example: warden-executor doctor --config /etc/warden/executor.yaml\n";

/* A job that succeeds only if it finds itself without privileges. gVisor has no NoNewPrivs line. */
#define PROBE                                                                          \
    "{\"run\": {\"kind\": \"code\", \"language\": \"shell\", \"source\": \"set -e; "   \
    "test $(id -u) != 0; test $(grep -c '^NoNewPrivs:.0' /proc/self/status) = 0; "     \
    "grep -q '^CapEff:.0*$' /proc/self/status; test ! -w /usr; touch /work/file\"},"   \
    " \"sandbox\": {\"isolation\": \"%s\", \"time_ms\": 30000, \"memory\": 268435456," \
    " \"processes\": 64, \"disk\": 1048576, \"output\": 1024}}"

static const struct {
    enum sandbox_layer layer;
    const char *purpose;
} layers[] = {
    {LAYER_NAMESPACES, "a job has its own users, files, processes and network"},
    {LAYER_SECCOMP, "it can make only the listed system calls"},
    {LAYER_LANDLOCK, "it cannot write outside its grant"},
    {LAYER_CGROUPS, "its memory and processes are capped"},
};

struct examination {
    struct sandbox_findings findings;
    const struct json *held; /* the report's layers */
    bool succeeded;
    struct error why; /* if not */
};

static bool run_probe(struct runner *runner, const char *level, struct arena *arena,
                      const struct json **held, struct error *err)
{
    struct runner_task task = {.stop_fd = -1};
    CLEANUP(buf_release) struct buf out = buf_with_limit(REPORT_BYTES);
    const struct json *report = NULL;
    struct str text;
    if (!arena_printf(arena, &text, err, PROBE, level) ||
        !json_parse(arena, text, JSON_MESSAGE_DEPTH, &task.action, err))
        return false;
    runner_run(runner, &task, &out);
    if (!buf_finish(&out, &text, err) || !json_parse(arena, text, JSON_MESSAGE_DEPTH, &report, err))
        return false;
    const struct json *output = json_get(report, "output");
    *held = json_get(output, "layers");
    return str_is(json_get_string(report, "status"), "succeeded") ||
           fail(err, ERR_INTERNAL, "%.*s %.*s", STR_ARG(json_get_string(report, "reason")),
                STR_ARG(str_trim(json_get_string(output, "stderr"))));
}

static bool has_held(const struct examination *exam, enum sandbox_layer layer)
{
    JSON_EACH (name, exam->held)
        if (str_is(name->text, sandbox_layer_name(layer)))
            return true;
    return false;
}

static void print_layer(const struct examination *exam, enum sandbox_layer layer,
                        const char *purpose)
{
    const char *name = sandbox_layer_name(layer);
    const struct error *cause = sandbox_cause(&exam->findings, layer);
    if (has_held(exam, layer))
        doctor_output_row(name, "holds", purpose);
    else if (!cause)
        doctor_output_row(name, "untried", "no job got as far as using it");
    else
        doctor_output_row(name, exam->findings.accepted & layer ? "accepted" : "MISSING",
                          cause->text);

    if (cause && layer == LAYER_CGROUPS &&
        (access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0))
        doctor_output_row(
            "", "",
            "This is a container. Give it a writable /sys/fs/cgroup of its own, or limit the "
            "container as a whole and accept that cgroups are missing.");
}

/* `wasm` runs no shell; opening it compiles a module. Returns whether the level works. */
static bool print_level(struct runner *runner, const char *level, struct arena *arena)
{
    struct error why = {0};
    struct sandbox_pool *pool = NULL;
    const struct json *held = NULL;
    const bool works =
        levels_pool(runner_levels(runner), str_from(level), &pool, &why) &&
        (pool->level == &sandbox_wasm || run_probe(runner, level, arena, &held, &why));
    CLEANUP(buf_release) struct buf text = buf_with_limit(4 * KIB);
    buf_add(&text, str_from(!works ? why.text
                            : held ? "a test job had:"
                                   : "a test module was compiled"));
    JSON_EACH (layer, works ? held : NULL)
        buf_printf(&text, " %.*s", STR_ARG(layer->text));
    struct str said = STR("");
    struct error ignored;
    doctor_output_detail(level, works ? "works" : "FAILED",
                         buf_finish(&text, &said, &ignored) ? said.ptr : "");
    return works;
}

/* Returns whether all that are offered work. */
static bool print_levels(struct runner *runner, const struct config *config, struct arena *arena)
{
    bool work = true;
    puts("\nLevels of isolation:");
    for (size_t i = 0; levels_name(i); i++)
        if (str_list_has(config_list(config, "executor.isolation"), str_from(levels_name(i))))
            work = print_level(runner, levels_name(i), arena) && work;
        else
            doctor_output_detail(levels_name(i), "untried", "not in executor.isolation");
    return work;
}

/* `warden exec` and `warden dev` have no settings, and do without cgroups for an ordinary user. */
static bool is_trying_out(const struct config *config)
{
    return geteuid() != 0 && !config_text(config, "executor.key");
}

static int conclude(const struct examination *exam, bool is_lenient)
{
    const unsigned refused = exam->findings.missing & ~exam->findings.accepted;
    if (refused & ~(unsigned)LAYER_NAMESPACES)
        puts("\nNo job can run. Mend what is missing; jobs can also do without seccomp, landlock or"
             "\ncgroups, if executor.accept_missing names it.");
    else if (refused || !exam->succeeded)
        puts("\nNo job can run.");
    else if (is_lenient)
        puts("\nJobs can run under `warden exec` and `warden dev`. `warden-executor serve` needs"
             "\ncgroups, unless executor.accept_missing names them.");
    else
        puts(exam->findings.missing ? "\nJobs can run, with fewer layers." : "\nJobs can run.");
    return exam->succeeded && !refused ? EXIT_DONE : EXIT_NOT_DONE;
}

int doctor_command(int argc, char **argv)
{
    const char *config_path = NULL, *read_only = "";
    const struct option_spec specs[] = {
        {"config", .value = &config_path}, {"read-only", .value = &read_only}, {0}};
    options_parse(&(struct options){usage, specs, 0, 0}, argc, argv);
    struct examination exam = {0};
    struct sandbox_findings *findings = &exam.findings;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(ARENA_BYTES);
    CLEANUP(config_freep) struct config *config = NULL;
    CLEANUP(runner_freep) struct runner *runner = NULL;
    if (!config_load(config_path, &config, &exam.why))
        return options_fail(EXIT_USAGE, &exam.why);
    if (runner_new_for_doctor(config, findings, &runner, &exam.why))
        exam.succeeded = run_probe(runner, "container", &arena, &exam.held, &exam.why);
    else if (!(findings->missing & LAYER_NAMESPACES))
        return command_fail(&exam.why);

    const bool is_lenient =
        (findings->missing & ~findings->accepted & LAYER_CGROUPS) && is_trying_out(config);
    if (is_lenient)
        findings->accepted |= LAYER_CGROUPS;
    for (size_t i = 0; i < ARRAY_LEN(layers); i++)
        print_layer(&exam, layers[i].layer, layers[i].purpose);
    if (has_held(&exam, LAYER_RLIMITS))
        doctor_output_row(sandbox_layer_name(LAYER_RLIMITS), "holds",
                          "a weaker stand-in for cgroups");
    if (runner && !exam.succeeded)
        doctor_output_row("test job", "FAILED", exam.why.text);
    const bool levels_work = !exam.succeeded || print_levels(runner, config, &arena);
    const bool databases_answer = role_check_print(config, read_only);
    if (levels_work)
        return conclude(&exam, is_lenient) ?: databases_answer ? EXIT_DONE : EXIT_NOT_DONE;
    puts("\nAn executor with these settings does not start. Mend the level, or take it out of\n"
         "executor.isolation.");
    return EXIT_NOT_DONE;
}
