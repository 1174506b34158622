#include "executor/sandbox/microvm/job_spec.h"

#include "common/clock.h"
#include "executor/sandbox/container/channel.h"
#include "executor/sandbox/microvm/protocol.h"

#include <unistd.h>

#define ORDER_BYTES (8 * MIB)

bool job_spec_pack(const struct sandbox_job *job, int *fd, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct sandbox_spec spec = *job->spec;
    for (struct sandbox_spec_mount *each = spec.mounts; each < spec.mounts + spec.mount_count;
         each++)
        if (!arena_printf(&arena, &each->host, err, GUEST_MOUNTS "%s", each->at.ptr))
            return false;

    CLEANUP(buf_release) struct buf json = buf_with_limit(ORDER_BYTES);
    json_open(&json, NULL, '{');
    sandbox_spec_put(&json, "sandbox", &spec);
    json_put_value(&json, "run", job->run);
    json_put_int(&json, "cpu_ms", spec.cpu_ms);
    json_put_int(&json, "now", clock_now());
    json_put_int(&json, "archives", (int64_t)job->archive_count);
    json_put_bool(&json, "input", job->input != NULL);
    json_put_bool(&json, "leaves_files", spec.leaves_files);
    if (job->outlets) {
        json_open(&json, "ports", '[');
        for (size_t i = 0; i < job->outlets->port_count; i++)
            json_put_int(&json, NULL, job->outlets->ports[i]);
        json_close(&json, ']');
        json_put_strings(&json, "variables", job->outlets->variables);
        json_put_string(&json, "certificates", job->outlets->certificates);
    }
    json_close(&json, '}');
    struct str text;
    return buf_finish(&json, &text, err) && channel_pack(text, fd, err) &&
           (lseek(*fd, 0, SEEK_SET) == 0 || fail_errno(err, "cannot rewind the job"));
}

static bool read_outlets(const struct json *order, struct arena *arena, struct sandbox_outlets *out,
                         struct error *err)
{
    JSON_EACH (item, json_get(order, "ports")) {
        int64_t port = 0;
        REQUIRE(str_to_int(item->text, &port) && out->port_count < SANDBOX_MAX_PORTS);
        out->ports[out->port_count++] = (uint16_t)port;
    }
    struct str *variables = NULL;
    JSON_EACH (item, json_get(order, "variables")) {
        struct str *variable = ARENA_PUSH(arena, variables, out->variables.count, err);
        if (!variable)
            return false;
        *variable = item->text;
    }
    out->variables.items = variables;
    out->certificates = json_get_string(order, "certificates");
    return true;
}

bool job_spec_unpack(int fd, struct arena *arena, struct job_spec *out, struct error *err)
{
    *out = (struct job_spec){0};
    struct str text;
    const struct json *order = NULL;
    if (!channel_unpack(fd, arena, &text, err) ||
        !json_parse(arena, text, JSON_MESSAGE_DEPTH, &order, err) ||
        !sandbox_spec_parse(json_get(order, "sandbox"), &out->spec, err) ||
        !read_outlets(order, arena, &out->outlets, err))
        return false;
    int64_t archives = 0;
    REQUIRE(json_get_int(order, "cpu_ms", &out->spec.cpu_ms) &&
            json_get_int(order, "now", &out->now) && json_get_int(order, "archives", &archives));
    out->spec.leaves_files = json_get_bool(order, "leaves_files");
    out->has_input = json_get_bool(order, "input");
    out->job = (struct sandbox_job){.spec = &out->spec,
                                    .run = json_get(order, "run"),
                                    .archive_count = (size_t)archives,
                                    .outlets = json_get(order, "ports") ? &out->outlets : NULL};
    return true;
}
