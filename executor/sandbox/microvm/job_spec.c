#include "executor/sandbox/microvm/job_spec.h"

#include "common/clock.h"
#include "executor/sandbox/container/channel.h"
#include "executor/sandbox/microvm/protocol.h"

#include <unistd.h>

#define JOB_SPEC_BYTES (8 * MIB)

bool job_spec_pack(const struct sandbox_job *job, int *fd, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct sandbox_spec spec = *job->spec;
    for (struct sandbox_mount *each = spec.mounts; each < spec.mounts + spec.mount_count; each++) {
        each->write = sandbox_spec_may_write(each);
        each->staged = false; /* its guest proxy has the overlay */
        if (!arena_printf(&arena, &each->host, err, GUEST_MOUNTS "%s", each->at.ptr))
            return false;
    }

    CLEANUP(buf_release) struct buf json = buf_with_limit(JOB_SPEC_BYTES);
    json_open(&json, NULL, '{');
    sandbox_spec_write(&json, "sandbox", &spec);
    sandbox_put_job(&json, job);
    json_put_int(&json, "cpu_ms", spec.cpu_ms);
    json_put_int(&json, "now", clock_now());
    json_put_bool(&json, "archive", job->archive != NULL);
    json_put_bool(&json, "leaves_files", spec.leaves_files);
    json_close(&json, '}');
    struct str text;
    return buf_finish(&json, &text, err) && channel_pack(text, fd, err) &&
           (lseek(*fd, 0, SEEK_SET) == 0 || fail_errno(err, "cannot rewind the job"));
}

static bool read_egress(const struct json *json, struct arena *arena, struct sandbox_egress *out,
                        struct error *err)
{
    JSON_EACH (item, json_get(json, "ports")) {
        int64_t port = 0;
        REQUIRE(str_to_int(item->text, &port) && out->port_count < SANDBOX_MAX_PORTS);
        out->ports[out->port_count++] = (uint16_t)port;
    }
    struct str *variables = NULL;
    JSON_EACH (item, json_get(json, "variables")) {
        struct str *variable = ARENA_PUSH(arena, variables, out->variables.count, err);
        if (!variable)
            return false;
        *variable = item->text;
    }
    out->variables.items = variables;
    out->certificates = json_get_string(json, "certificates");
    return true;
}

bool job_spec_unpack(int fd, struct arena *arena, struct job_spec *out, struct error *err)
{
    *out = (struct job_spec){0};
    struct str text;
    const struct json *json = NULL;
    if (!channel_unpack(fd, arena, &text, err) ||
        !json_parse(arena, text, JSON_MESSAGE_DEPTH, &json, err) ||
        !sandbox_spec_parse(json_get(json, "sandbox"), &out->spec, err) ||
        !read_egress(json_get(json, "egress"), arena, &out->egress, err))
        return false;
    REQUIRE(json_get_int(json, "cpu_ms", &out->spec.cpu_ms) &&
            json_get_int(json, "now", &out->now));
    out->spec.leaves_files = json_get_bool(json, "leaves_files");
    out->has_archive = json_get_bool(json, "archive");
    out->has_input = json_get_bool(json, "input");
    out->job = (struct sandbox_job){.spec = &out->spec,
                                    .run = json_get(json, "run"),
                                    .egress = json_get(json, "egress") ? &out->egress : NULL};
    return true;
}
