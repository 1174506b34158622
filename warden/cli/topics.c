/* warden topics - list or create the topics and ACLs that the rules need. */
#include "common/log.h"
#include "common/text.h"
#include "warden/cli/commands.h"
#include "warden/topics/admin.h"
#include "warden/topics/topic_settings.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

static const char usage[] =
    "usage: warden topics [--create [--partitions N] [--replicas N]] [--apply-acls]\n"
    "\n"
    "Lists the Kafka topics that the rules need, and the ACLs that keep each agent to its own.\n"
    "\n"
    "  --create                 make the missing topics, wait until they can be used, and set\n"
    "                           min.insync.replicas to 2 on all that have replicas and less.\n"
    "                           With the setting retention, set the topics' retention too\n"
    "  --partitions N           of each new topic (default: 6 for jobs, else the broker's)\n"
    "  --replicas N             of each new topic (default: the broker's)\n"
    "  --apply-acls             add the ACLs; none is ever removed\n"
    "  --warden-principal P     default User:warden\n"
    "  --agent-principal P      default User:agent-{agent}\n"
    "  --executor-principal P   default User:executor-{pool}\n"
    "  --config FILE            needs the setting rules, and kafka to change anything. The "
    "setting\n"
    "                           kafka_principals can list each principal\n"
    "\n"
    "Example: warden topics --create --replicas 3 --apply-acls\n";

struct flags {
    const char *config_path;
    bool create, apply_acls;
    struct topic_shape shape;
    struct principals principals;
};

static bool read_count(const struct flags *flags, const char *flag, const char *text, int *out,
                       struct error *err)
{
    int64_t count = 0;
    if (text && !flags->create)
        return fail(err, ERR_INVALID, "%s needs --create", flag);
    if (text && (!str_to_int(str_from(text), &count) || count < 1 || count > 10000))
        return fail(err, ERR_INVALID, "%s must be a number from 1 to 10000", flag);
    *out = (int)count;
    return true;
}

static bool read_flags(int argc, char **argv, struct flags *flags, struct error *err)
{
    const char *partitions = NULL, *replicas = NULL;
    *flags = (struct flags){0};
    const struct option_spec specs[] = {
        {"config", .value = &flags->config_path},
        {"create", .given = &flags->create},
        {"partitions", .value = &partitions},
        {"replicas", .value = &replicas},
        {"apply-acls", .given = &flags->apply_acls},
        {"warden-principal", .value = &flags->principals.warden},
        {"agent-principal", .value = &flags->principals.agent},
        {"executor-principal", .value = &flags->principals.executor},
        {0},
    };
    options_parse(&(struct options){usage, specs, 0, 0}, argc, argv);
    return read_count(flags, "--partitions", partitions, &flags->shape.partitions, err) &&
           read_count(flags, "--replicas", replicas, &flags->shape.replicas, err);
}

static void print_layout(const struct layout *layout)
{
    int width = 0;
    for (size_t i = 0; i < layout->acl_count; i++)
        width = MAX(width, (int)strlen(layout->acls[i].resource.text));

    printf("%-*s  HOLDS\n", width, "TOPIC");
    for (size_t i = 0; i < layout->topic_count; i++)
        printf("%-*s  %s\n", width, layout->topics[i].name.text, layout->topics[i].purpose);

    printf("\nALLOW             TYPE   PATTERN   %-*s  PRINCIPAL\n", width, "NAME");
    for (size_t i = 0; i < layout->acl_count; i++) {
        const struct layout_acl *acl = &layout->acls[i];
        printf("%-16s  %-5s  %-8s  %-*s  ", rd_kafka_AclOperation_name(acl->operation),
               rd_kafka_ResourceType_name(acl->type),
               rd_kafka_ResourcePatternType_name(acl->pattern), width, acl->resource.text);
        text_print(acl->principal, TEXT_ONE_LINE);
        putchar('\n');
    }
}

static bool change_broker(const struct config *config, const struct flags *flags,
                          const struct layout *layout, struct error *err)
{
    CLEANUP(kafka_producer_freep) struct kafka_producer *producer = NULL;
    if (!kafka_producer_new(config, &producer, err))
        return false;
    if (flags->create) {
        size_t created = 0;
        if (!admin_create_topics(producer, layout, flags->shape, &created, err))
            return false;
        log_info("created %zu of %zu topics", created, layout->topic_count);
        if (!topic_settings_apply(kafka_producer_handle(producer), layout, err))
            return false;
    }
    if (flags->apply_acls) {
        if (!admin_apply_acls(producer, layout, err))
            return false;
        log_info("applied %zu ACLs", layout->acl_count);
    }
    return true;
}

int cmd_topics(int argc, char **argv)
{
    struct error err = {0};
    struct flags flags;
    struct layout layout;
    const char *rules_path = NULL;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(LAYOUT_ARENA_BYTES);
    CLEANUP(config_freep) struct config *config = NULL;
    CLEANUP(rules_freep) struct rules *rules = NULL;
    if (!read_flags(argc, argv, &flags, &err) || !config_load(flags.config_path, &config, &err) ||
        !config_require(config, "rules", &rules_path, &err) ||
        !rules_load(rules_path, &rules, &err) ||
        !layout_plan(&arena, config, rules, flags.principals, &layout, &err))
        return options_fail(EXIT_USAGE, &err);

    if ((flags.create || flags.apply_acls) && !change_broker(config, &flags, &layout, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    print_layout(&layout);
    return EXIT_DONE;
}
