#include "executor/egress/proxy_variables.h"

#include "executor/sandbox/sandbox.h"

#include <string.h>

#define PROXY_URL "http://127.0.0.1:3128"
#define OWN_LOOPBACK "localhost,127.0.0.1,::1"
#define JAVA_OPTIONS                                                      \
    "JAVA_TOOL_OPTIONS=-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=3128 " \
    "-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=3128 "                 \
    "-Daether.connector.http.useSystemProperties=true " /* Maven */       \
    "-Djavax.net.ssl.trustStore=" SANDBOX_JAVA_CERTIFICATES
_Static_assert(DOOR_PROXY_PORT == 3128, "spelled out here and in node_proxy.js");

static const struct str always[] = {
    STR_INIT("http_proxy=" PROXY_URL),
    STR_INIT("HTTP_PROXY=" PROXY_URL),
    STR_INIT("https_proxy=" PROXY_URL),
    STR_INIT("HTTPS_PROXY=" PROXY_URL),
    STR_INIT("SSL_CERT_FILE=" SANDBOX_CERTIFICATES),
    STR_INIT("REQUESTS_CA_BUNDLE=" SANDBOX_CERTIFICATES),
    STR_INIT("NODE_EXTRA_CA_CERTS=" SANDBOX_CERTIFICATES),
    STR_INIT("NODE_OPTIONS=--require " SANDBOX_NODE_PROXY),
};

bool proxy_variables(struct arena *arena, const struct network *network, struct str_list *out,
                     struct error *err)
{
    /* Tunnels to the host's loopback, which has the names of the job's own. */
    CLEANUP(buf_release) struct buf ports = buf_with_limit(64 * KIB);
    bool java_would_skip = false;
    for (size_t i = 0; i < network->tunnel_count; i++) {
        const struct str host = network->tunnels[i].host;
        if (str_is_among(host, "127.0.0.1 [::1]") || str_ends(host, STR("localhost")))
            buf_printf(&ports, "%s%u",
                       ports.len ? " " : "SANDBOX_HOST_PORTS=", network->tunnels[i].port);
        java_would_skip |= ports.len || str_starts(host, STR("127."));
    }

    size_t count = ARRAY_LEN(always);
    struct str *all = ARENA_NEW(arena, struct str, count + 3, err);
    if (!all)
        return false;
    memcpy(all, always, sizeof always);
    all[count++] = java_would_skip ? STR(JAVA_OPTIONS " -Dhttp.nonProxyHosts=") : STR(JAVA_OPTIONS);
    /* Not every client takes a port in no_proxy, so it is all of the loopback or none. */
    if (!ports.len) {
        all[count++] = STR("no_proxy=" OWN_LOOPBACK);
        all[count++] = STR("NO_PROXY=" OWN_LOOPBACK);
    } else if (!arena_copy_buf(arena, &ports, &all[count++], err)) {
        return false;
    }
    *out = (struct str_list){all, count};
    return true;
}
