#include "warden/web/tls.h"
#include "common/io.h"

#define VERSIONS "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

static bool url_is_https(const struct config *config)
{
    return str_is_caseless(str_slice(str_from(config_text(config, "url")), 0, 6), "https:");
}

bool tls_is_used(const struct config *config)
{
    return config_text(config, "tls.certificate") || url_is_https(config);
}

static bool read_pem(const struct config *config, struct arena *arena, const char *setting,
                     struct str *out, struct error *err)
{
    const char *path = NULL;
    return config_require(config, setting, &path, err) &&
           (io_read_file(arena, path, MIB, out, err) ||
            fail_context(err, "the setting `%s`", setting));
}

bool tls_load(const struct config *config, struct arena *arena, struct tls *out, struct error *err)
{
    *out = (struct tls){.options = {{.option = MHD_OPTION_END}}};
    if (!config_text(config, "tls.certificate") && !config_text(config, "tls.key"))
        return true;
    struct str certificate = {0}, key = {0};
    if (!read_pem(config, arena, "tls.certificate", &certificate, err) ||
        !read_pem(config, arena, "tls.key", &key, err))
        return false;
    if (config_text(config, "url") && !url_is_https(config))
        return fail(err, ERR_INVALID, "with `tls.certificate`, `url` has to start with https://");
    *out = (struct tls){
        .flags = MHD_USE_TLS,
        .options = {{MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)certificate.ptr},
                    {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)key.ptr},
                    {MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)VERSIONS},
                    {.option = MHD_OPTION_END}},
    };
    return true;
}
