#include "executor/sandbox/wasm/wasmer.h"

#include "common/io.h"
#include "executor/sandbox/argv_json.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "/job/runtime"
#define PROGRAM PREFIX "/bin/wasmer"
/* Beneath /job, Wasmer would make that folder up, and take writes to it. */
#define MODULE_HOME "/home/job"
/* Wasmer would otherwise read its settings from the job's home, which the module can write. */
#define VARIABLES "WASMER_DIR=" PREFIX " WASMER_CACHE_DIR=" PREFIX
#define RUN_BYTES (2 * MIB)

static bool find_program(const char *name, struct arena *arena, struct str *out, struct error *err)
{
    if (str_has(str_from(name), '/'))
        return arena_copy(arena, str_from(name), out, err);
    for (struct str folder, rest = str_from(getenv("PATH")); rest.len;) {
        str_cut(rest, ':', &folder, &rest);
        if (!arena_printf(arena, out, err, "%.*s/%s", STR_ARG(folder), name))
            return false;
        if (str_starts(folder, STR("/")) && access(out->ptr, X_OK) == 0)
            return true;
    }
    return fail(err, ERR_INTERNAL,
                "there is no %s in PATH. Install Wasmer 7 (`deploy/conda/fetch.sh wasmer` prints "
                "its folder), and name the program in executor.wasm_runtime",
                name);
}

bool wasmer_find(const struct config *config, struct arena *arena, struct wasmer *out,
                 struct error *err)
{
    const char *name = config_text(config, "executor.wasm_runtime");
    struct str path;
    if (!find_program(name ? name : "wasmer", arena, &path, err))
        return false;
    CLEANUP(freep) char *program = realpath(path.ptr, NULL);
    if (!program || access(program, X_OK) < 0)
        return fail_errno(err, "executor.wasm_runtime: cannot run %s", path.ptr);
    *out = (struct wasmer){0};
    struct str beside;
    if (!arena_copy(arena, str_from(program), &out->program, err) ||
        !io_beside(arena, program, STR("../lib"), &beside, err))
        return false;
    CLEANUP(freep) char *libraries = realpath(beside.ptr, NULL);
    return !libraries || sandbox_spec_lies_in(str_from(libraries), STR("/usr")) ||
           arena_copy(arena, str_from(libraries), &out->libraries, err);
}

bool wasmer_mount(const struct wasmer *wasmer, struct sandbox_spec *spec, struct error *err)
{
    const struct sandbox_mount program = {wasmer->program, STR_INIT(PROGRAM), .write = false},
                               libraries = {wasmer->libraries, STR_INIT(PREFIX "/lib"),
                                            .write = false};
    return sandbox_spec_add_mount(spec, program, err) &&
           (!libraries.host.len || sandbox_spec_add_mount(spec, libraries, err));
}

bool wasmer_compile(struct arena *arena, struct str *out, struct error *err)
{
    CLEANUP(doc_release) struct doc run = doc_new_object(RUN_BYTES);
    argv_json_add(argv_json_command(run, VARIABLES), PROGRAM
                  " compile --cranelift --disable-threads -o " WASMER_COMPILED " " SANDBOX_PROGRAM);
    return doc_finish(run, arena, out, err);
}

/* The words of a command that has nothing else; or NULL. */
static const struct json *lone_words(const struct json *run)
{
    const struct json *steps = json_get(run, "steps");
    const struct json *pipeline = json_get(json_first(steps), "pipeline");
    const struct json *element = json_first(pipeline), *words = json_get(element, "words");
    const bool lone = str_is(json_get_string(run, "kind"), "command") && json_first(words) &&
                      steps->count == 1 && pipeline->count == 1 &&
                      !json_first(json_get(element, "env")) &&
                      !json_first(json_get(element, "redirects"));
    return lone ? words : NULL;
}

static bool add_volume(struct doc argv, const struct sandbox_spec *spec,
                       const struct sandbox_mount *mount, struct error *err)
{
    struct stat status;
    if (sandbox_spec_lies_in(mount->at, STR("/job")) || str_has(mount->at, ':'))
        return fail(err, ERR_INVALID, "a module can have no mount at %s", mount->at.ptr);
    if (sandbox_spec_is_in_work(mount->at) || sandbox_spec_lies_in(mount->at, STR("/tmp")))
        return true;
    for (const struct sandbox_mount *outer = spec->mounts; outer < mount; outer++)
        if (sandbox_spec_lies_in(mount->at, outer->at))
            return true;
    if (stat(mount->host.ptr, &status) == 0 && !S_ISDIR(status.st_mode))
        return fail(err, ERR_INVALID, "a module can be given only folders; mount %s beneath /work",
                    mount->host.ptr);
    doc_text(argv, NULL, "--volume");
    doc_string(argv, NULL, mount->at);
    return true;
}

bool wasmer_run(const struct sandbox_job *job, struct arena *arena, struct str *out,
                struct error *err)
{
    const struct sandbox_spec *spec = job->spec;
    const struct json *words = lone_words(job->run);
    if (!words)
        return fail(err, ERR_INVALID,
                    "isolation: wasm runs one command of plain words, with no pipe, redirect or "
                    "assignment");
    if (job->egress || spec->pinned.programs || spec->pinned.image_file.len)
        return fail(err, ERR_INVALID, "isolation: wasm has no network, pins or image");

    CLEANUP(doc_release) struct doc run = doc_new_object(RUN_BYTES);
    const struct doc argv = argv_json_command(
        run, json_get(spec->env, "HOME") ? VARIABLES : VARIABLES " HOME=" MODULE_HOME);
    argv_json_add(argv,
                  PROGRAM " run --quiet --cranelift --disable-threads --disable-cache "
                          "--no-tty --forward-host-env --volume " SANDBOX_WORK " --volume /tmp");
    argv_json_add(argv, "--volume " SANDBOX_HOME ":" MODULE_HOME);
    for (size_t i = 0; i < spec->mount_count; i++)
        if (!add_volume(argv, spec, &spec->mounts[i], err))
            return false;
    doc_text(argv, NULL, SANDBOX_PROGRAM);
    doc_text(argv, NULL, "--");
    for (const struct json *word = words->first->next; word; word = word->next)
        doc_string(argv, NULL, word->text);
    return doc_finish(run, arena, out, err);
}
