#include "warden/cli/since.h"

#include "warden/audit/query.h"

bool since_read(const char *text, int64_t *since, struct error *err)
{
    return !text || query_read_time(str_from(text), since, err) ||
           fail(err, ERR_INVALID, "--since %s", err->text);
}
