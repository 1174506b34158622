#include "warden/service/supply.h"
#include "common/log.h"
#include "common/program.h"
#include "common/supervisor.h"
#include "warden/authoring/reloader.h"
#include "warden/service/vitals.h"

#include <poll.h>
#include <signal.h>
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

struct supply supply_new(bool dev)
{
    sigset_t hangup;
    sigemptyset(&hangup);
    sigaddset(&hangup, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &hangup, NULL);
    const int hangups = signalfd(-1, &hangup, SFD_CLOEXEC | SFD_NONBLOCK);
    REQUIRE(hangups >= 0);
    return (struct supply){.dev = dev, .hangups = hangups};
}

void supply_release(struct supply *supply)
{
    reloader_free(supply->reloader);
    rules_free(supply->first);
    closep(&supply->hangups);
}

bool supply_load_first(struct supply *supply, const struct config *config, struct error *err)
{
    const char *path = NULL;
    return config_require(config, "rules", &path, err) &&
           reloader_start(path, config_flag(config, "reload_on_change"), &supply->reloader,
                          &supply->first, err) &&
           check_identities(config, supply->first, supply->dev, err);
}

static bool reload(const struct service *service, const struct supply *supply, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    CLEANUP(rules_freep) struct rules *next = NULL;
    const struct rules *current = NULL;
    if (!rulebook_borrow(service->rulebook, &arena, &current, err) ||
        !reloader_poll(supply->reloader, current, &next, err))
        return false;
    if (!next)
        return true;
    if (!check_identities(service->config, next, supply->dev, err))
        return false;
    const struct str digest = rules_digest(next);
    if (!rulebook_replace(service->rulebook, service->store, &next, err)) {
        reloader_retry(supply->reloader);
        return false;
    }
    vitals_note_reload(true);
    log_info("reloaded the rules: %.*s", STR_ARG(digest));
    return true;
}

void supply_follow(const struct supply *supply, const struct service *service)
{
    struct pollfd fds[] = {{.fd = supply->hangups, .events = POLLIN},
                           {.fd = program_stop_fd(), .events = POLLIN}};
    while (!program_stopping()) {
        struct signalfd_siginfo info;
        const bool is_asked = poll(fds, ARRAY_LEN(fds), RELOADER_POLL_MS) > 0 &&
                              read(supply->hangups, &info, sizeof info) > 0;
        if (is_asked) {
            supervisor_reloading();
            reloader_ask(supply->reloader);
        }
        struct error err = {0};
        if (!reload(service, supply, &err)) {
            vitals_note_reload(false);
            log_error("keeping the old rules: %s", err.text);
        }
        if (is_asked)
            supervisor_ready();
    }
}
