#include "executor/sandbox/sandbox.h"

#include "common/log.h"
#include "executor/system/kernel_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { NOBODY_ID = 65534 }; /* what a container that has only 65,536 ids leaves us */

static bool has_every_id(const char *map_file)
{
    struct kernel_file map = kernel_file_read(AT_FDCWD, map_file);
    char *at = map.text;
    unsigned long count = 0;
    for (int field = 0; field < 3; field++)
        count = strtoul(at, &at, 10);
    return count == UINT32_MAX;
}

struct sandbox_user sandbox_host_user(void)
{
    if (geteuid() != 0)
        return (struct sandbox_user){geteuid(), getegid()};
    return (struct sandbox_user){has_every_id("/proc/self/uid_map") ? SANDBOX_HOST_ID : NOBODY_ID,
                                 has_every_id("/proc/self/gid_map") ? SANDBOX_HOST_ID : NOBODY_ID};
}

static void put_egress(struct buf *out, const struct sandbox_egress *egress)
{
    json_open(out, "egress", '{');
    json_open(out, "ports", '[');
    for (size_t i = 0; i < egress->port_count; i++)
        json_put_int(out, NULL, egress->ports[i]);
    json_close(out, ']');
    json_put_strings(out, "variables", egress->variables);
    json_put_string(out, "certificates", egress->certificates);
    json_close(out, '}');
}

void sandbox_put_job(struct buf *out, const struct sandbox_job *job)
{
    if (job->own_run.len)
        json_put_raw(out, "run", job->own_run);
    else
        json_put_value(out, "run", job->run);
    json_put_bool(out, "input", job->input != NULL);
    if (job->egress)
        put_egress(out, job->egress);
}

const char *sandbox_layer_name(enum sandbox_layer layer)
{
    static const char *const names[] = {"namespaces", "seccomp", "landlock", "cgroups",   "rlimits",
                                        "gvisor",     "oci",     "kvm",      "emulation", "wasm"};
    _Static_assert(LAYER_LAST == 1 << (ARRAY_LEN(names) - 1), "in the order of their bits");
    return names[__builtin_ctz(layer)];
}

void sandbox_note(struct sandbox_findings *findings, enum sandbox_layer layer,
                  const struct error *cause)
{
    _Static_assert(LAYER_LAST < 1 << ARRAY_LEN(findings->causes), "a cause for each layer");
    findings->missing |= layer;
    findings->causes[__builtin_ctz(layer)] = *cause;
}

const struct error *sandbox_cause(const struct sandbox_findings *findings, enum sandbox_layer layer)
{
    return findings->missing & layer ? &findings->causes[__builtin_ctz(layer)] : NULL;
}

bool sandbox_do_without(const struct sandbox_options *options, enum sandbox_layer layer,
                        struct error *err)
{
    if (options->findings) {
        sandbox_note(options->findings, layer, err);
        return true;
    }
    const char *name = sandbox_layer_name(layer);
    if (!(options->accept_missing & layer))
        return fail(err, ERR_INTERNAL,
                    "the sandbox layer \"%s\" is missing: %s. To run jobs without it, name it in "
                    "executor.accept_missing",
                    name, err->text);
    log_warning("jobs run without %s%s: %s", name,
                layer == LAYER_CGROUPS ? ", and rlimits stand in" : "", err->text);
    return true;
}

bool sandbox_parse_missing(struct str_list names, unsigned *layers, struct error *err)
{
    static const enum sandbox_layer optional[] = {LAYER_CGROUPS, LAYER_LANDLOCK, LAYER_SECCOMP};
    *layers = 0;
    for (size_t i = 0; i < names.count; i++) {
        unsigned named = 0;
        for (size_t j = 0; j < ARRAY_LEN(optional); j++)
            if (str_is(names.items[i], sandbox_layer_name(optional[j])))
                named = optional[j];
        if (!named)
            return fail(err, ERR_INVALID,
                        "executor.accept_missing names \"%.*s\", but jobs can only do without "
                        "cgroups, landlock or seccomp",
                        STR_ARG(names.items[i]));
        *layers |= named;
    }
    return true;
}
