#include "executor/egress/proxy_env.h"

#include "common/io.h"

#include <stdlib.h>
#include <unistd.h>

#define PROXY_URL "http://127.0.0.1:3128"
#define OWN_LOOPBACK "localhost,127.0.0.1,::1"
_Static_assert(DOOR_PROXY_PORT == 3128, "PROXY_URL spells it out");

static const struct str variables[] = {
    STR_INIT("http_proxy=" PROXY_URL),
    STR_INIT("HTTP_PROXY=" PROXY_URL),
    STR_INIT("https_proxy=" PROXY_URL),
    STR_INIT("HTTPS_PROXY=" PROXY_URL),
    STR_INIT("SSL_CERT_FILE=" SANDBOX_CERTIFICATES),
    STR_INIT("REQUESTS_CA_BUNDLE=" SANDBOX_CERTIFICATES),
    /* The last two, which a grant on the host's loopback does without. */
    STR_INIT("no_proxy=" OWN_LOOPBACK),
    STR_INIT("NO_PROXY=" OWN_LOOPBACK),
};

/* Not every client takes a port in no_proxy, so it is all of the loopback or none. */
static bool reaches_loopback(const struct network *network)
{
    for (size_t i = 0; i < network->tunnel_count; i++) {
        const struct str host = network->tunnels[i].host;
        if (str_is_among(host, "127.0.0.1 [::1]") || str_ends(host, STR("localhost")))
            return true;
    }
    return false;
}

static bool read_certificates(struct arena *arena, struct str *out, struct error *err)
{
    static const char *const places[] = {SANDBOX_CERTIFICATES, "/etc/pki/tls/certs/ca-bundle.crt",
                                         "/etc/ssl/ca-bundle.pem"};
    const char *path = getenv("SSL_CERT_FILE");
    for (size_t i = 0; i < ARRAY_LEN(places) && !(path && *path); i++)
        path = access(places[i], F_OK) == 0 ? places[i] : NULL;
    *out = STR("");
    return !path || io_read_file(arena, path, 2 * MIB, out, err) ||
           fail_context(err, "the host's CA certificates");
}

bool proxy_env_describe(struct arena *arena, const struct network *network,
                        struct sandbox_outlets *out, struct error *err)
{
    *out = (struct sandbox_outlets){
        .variables = {variables, ARRAY_LEN(variables) - (reaches_loopback(network) ? 2 : 0)}};
    for (size_t i = 0; i < network->door_count; i++)
        out->ports[out->port_count++] = network->doors[i].port;
    out->ports[out->port_count++] = DOOR_PROXY_PORT;
    return read_certificates(arena, &out->certificates, err);
}
