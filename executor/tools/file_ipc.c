#include "executor/tools/file_ipc.h"

#include "common/io.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

bool file_ipc_is_needed(const struct json *run)
{
    const struct str action = json_get_string(run, "action");
    const bool is_range =
        json_get(run, "offset") || json_get(run, "length") || json_get(run, "encoding");
    return str_is(json_get_string(run, "kind"), "file") &&
           (str_is_among(action, "write edit diff") || (str_is(action, "read") && is_range));
}

struct file_ipc_range file_ipc_range_of(const struct json *run)
{
    struct file_ipc_range range;
    if (!json_get_int(run, "offset", &range.offset))
        range.offset = 0;
    if (!json_get_int(run, "length", &range.length) || range.length > (int64_t)MIB)
        range.length = MIB; /* more than any result holds */
    return range;
}

bool file_ipc_copy(int from, int64_t len, int to)
{
    char chunk[64 * KIB];
    struct error ignored;
    while (len > 0) {
        const ssize_t got = read(from, chunk, MIN((size_t)len, sizeof chunk));
        if (got == 0)
            errno = ESTALE;
        if (got <= 0 || !io_write_all(to, (struct str){chunk, (size_t)got}, &ignored))
            return false;
        len -= got;
    }
    return true;
}
