/* The files of assets/, which are the same for everybody. */
#include "common/embedded.h"
#include "warden/web/routes.h"

static const struct {
    struct str ending;
    const char *media_type;
} kinds[] = {
    {STR_INIT(".css"), "text/css; charset=utf-8"},
    {STR_INIT(".js"), "text/javascript; charset=utf-8"},
    {STR_INIT(".svg"), "image/svg+xml"},
};

bool assets_get(struct exchange *x, struct error *err)
{
    struct str path = {0};
    if (!arena_printf(&x->arena, &path, err, "warden/web/assets/%.*s", STR_ARG(x->path_arg)))
        return false;
    const struct str content = embedded_find(path);
    for (size_t i = 0; content.ptr && i < ARRAY_LEN(kinds); i++)
        if (str_ends(x->path_arg, kinds[i].ending)) {
            buf_add(exchange_reply(x, MHD_HTTP_OK, kinds[i].media_type), content);
            return true;
        }
    return routes_refuse(x, MHD_HTTP_NOT_FOUND, "There is no such file.");
}
