#include "warden/server/rules_loader.h"
#include "common/daemon.h"
#include "common/log.h"
#include "common/program.h"
#include "common/text.h"
#include "warden/runtime/health.h"
#include "warden/server/reloader.h"

#include <limits.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

static bool check_identities(const struct config *config, const struct rules *rules, bool dev,
                             struct error *err)
{
    for (size_t i = 0; i < rules_agent_count(rules); i++) {
        const struct agent *agent = rules_agent_at(rules, i);
        if (agent->auth != AGENT_BY_TOPIC || config_flag(config, "topic_acls_enforced"))
            continue;
        if (!dev)
            return fail(err, ERR_INVALID,
                        "the agent \"%.*s\" has `auth: topic`, which proves nothing unless the "
                        "broker enforces ACLs; apply those that `warden topics` prints and set "
                        "`topic_acls_enforced: true`, or give the agent a key",
                        STR_ARG(agent->name));
        log_warning("without ACLs, anyone who reaches Kafka can ask as an `auth: topic` agent");
        break;
    }
    return true;
}

struct rules_loader rules_loader_new(bool dev)
{
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, SIGHUP);
    sigaddset(&ours, RULES_LOADER_LOOK_SIGNAL);
    pthread_sigmask(SIG_BLOCK, &ours, NULL);
    const int signals = signalfd(-1, &ours, SFD_CLOEXEC | SFD_NONBLOCK);
    REQUIRE(signals >= 0);
    return (struct rules_loader){.dev = dev, .signals = signals};
}

void rules_loader_release(struct rules_loader *loader)
{
    reloader_free(loader->reloader);
    rules_free(loader->first);
    closep(&loader->signals);
}

bool rules_loader_load_first(struct rules_loader *loader, const struct config *config,
                             struct error *err)
{
    const char *path = NULL;
    return config_require(config, "rules", &path, err) &&
           reloader_start(path, config_flag(config, "reload_on_change"), &loader->reloader,
                          &loader->first, err) &&
           check_identities(config, loader->first, loader->dev, err);
}

static bool replace(const struct service *service, struct rules **next, struct error *err)
{
    const struct str digest = rules_digest(*next);
    if (!active_rules_replace(service->active_rules, service->store, next, err))
        return false;
    health_note_reload(true);
    log_info("reloaded the rules: %.*s", STR_ARG(digest));
    return true;
}

static bool keep_both(const struct service *service, struct rules **next, const char *doubt,
                      struct error *err)
{
    char host[HOST_NAME_MAX + 1] = "";
    (void)gethostname(host, sizeof host - 1);
    CLEANUP(buf_release) struct buf text = buf_with_limit(16 * KIB);
    buf_add_text(&text, "The rules may be half written: ");
    text_add_visible(&text, str_from(doubt), TEXT_ONE_LINE);
    buf_add_text(&text, ". For now the stricter verdict of the old and the new rules holds on ");
    text_add_visible(&text, str_from(host), TEXT_ONE_LINE);
    buf_add_text(&text, ". If the change is meant, send SIGHUP to each `warden serve`, or to "
                        "`warden dev`. If not, restore the file.");
    struct str warning = {0};
    if (!buf_finish(&text, &warning, err) ||
        !active_rules_pair(service->active_rules, service->store, next, warning, err))
        return false;
    health_note_reload(false);
    log_warning("%.*s", STR_ARG(warning));
    return true;
}

static bool reload(const struct service *service, const struct rules_loader *loader,
                   struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    CLEANUP(rules_freep) struct rules *next = NULL;
    const struct rules *current = NULL;
    struct error doubt;
    if (!active_rules_borrow(service->active_rules, &arena, &current, err) ||
        !reloader_poll(loader->reloader, current, &next, &doubt, err))
        return false;
    if (!next)
        return true;
    if (!check_identities(service->config, next, loader->dev, err))
        return false;
    if (doubt.text[0] ? keep_both(service, &next, doubt.text, err) : replace(service, &next, err))
        return true;
    reloader_retry(loader->reloader);
    return false;
}

void rules_loader_follow(const struct rules_loader *loader, const struct service *service)
{
    struct pollfd fds[] = {{.fd = loader->signals, .events = POLLIN},
                           {.fd = program_stop_fd(), .events = POLLIN}};
    while (!program_stopping()) {
        struct signalfd_siginfo info;
        const bool has_signal = poll(fds, ARRAY_LEN(fds), RELOADER_POLL_MS) > 0 &&
                                read(loader->signals, &info, sizeof info) > 0;
        const bool is_asked = has_signal && info.ssi_signo == SIGHUP;
        if (is_asked) {
            daemon_reloading();
            reloader_ask(loader->reloader);
        } else if (has_signal) {
            reloader_look(loader->reloader);
        }
        struct error err = {0};
        if (!reload(service, loader, &err)) {
            health_note_reload(false);
            log_error("keeping the old rules: %s", err.text);
        }
        if (is_asked)
            daemon_ready();
    }
}
