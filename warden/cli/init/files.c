#include "warden/cli/init/files.h"

#include "common/embedded.h"
#include "common/io.h"

#include <errno.h>
#include <grp.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* With --system. The agent's key is root's alone, until it is handed to the agent. */
static const char *const groups[PARTY_COUNT] = {
    [PARTY_WARDEN] = "warden", [PARTY_EXECUTOR] = "warden-executor"};

static const struct file {
    const char *name;
    enum party reader;
    const char *template; /* embedded; none for the reader's key */
} files[] = {
    {"warden.yaml", PARTY_WARDEN, "warden/cli/init/warden.yaml"},
    {"warden.key", PARTY_WARDEN, NULL},
    {"executor.yaml", PARTY_EXECUTOR, "warden/cli/init/executor.yaml"},
    {"executor.key", PARTY_EXECUTOR, NULL},
    {"rules.yaml", PARTY_EVERYBODY, "warden/cli/dev/starter.yaml"},
    {"assistant.key", PARTY_AGENT, NULL},
};

void init_files_wipe(struct init_files *setup)
{
    for (size_t i = 0; i < PARTY_COUNT; i++)
        sign_key_wipe(&setup->keys[i]);
}

static const struct init_change *find_change(const struct init_files *setup, enum party reader,
                                             struct str rest)
{
    for (size_t i = 0; i < setup->change_count; i++)
        if (setup->changes[i].reader == reader &&
            str_starts(rest, str_from(setup->changes[i].found)))
            return &setup->changes[i];
    return NULL;
}

static void fill_in(const struct init_files *setup, const struct file *file, struct buf *out)
{
    struct str template = embedded_find(str_from(file->template));
    const char *const executor_state = setup->system ? "/var/lib/warden-executor/" : "";
    const struct {
        const char *found, *put[3];
    } changes[] = {
        {"{{warden_key}}", {setup->keys[PARTY_WARDEN].public_text}},
        {"{{warden_state}}", {setup->system ? "/var/lib/warden/" : ""}},
        {"{{executor_state}}", {executor_state}},
        {"host: data", {"host: ", executor_state, "data"}},
        /* A key proves who asks whether or not the brokers have ACLs. */
        {"auth: topic\n", {"key: ", setup->keys[PARTY_AGENT].public_text, " # assistant.key\n"}},
    };
    while (template.len) {
        size_t i = 0;
        while (i < ARRAY_LEN(changes) && !str_starts(template, str_from(changes[i].found)))
            i++;
        size_t taken = 1;
        const struct init_change *own = find_change(setup, file->reader, template);
        if (own) {
            taken = strlen(own->found);
            buf_add_text(out, own->put);
        } else if (i == ARRAY_LEN(changes)) {
            buf_add_byte(out, template.ptr[0]);
        } else {
            taken = strlen(changes[i].found);
            for (size_t j = 0; j < ARRAY_LEN(changes[i].put); j++)
                buf_add(out, str_from(changes[i].put[j]));
        }
        template = str_slice(template, taken, template.len);
    }
}

static bool write_file(const struct init_files *setup, const struct file *file, struct error *err)
{
    if (!file->template)
        return sign_key_save(&setup->keys[file->reader], file->name, err);
    CLEANUP(buf_release) struct buf text = buf_with_limit(MIB);
    fill_in(setup, file, &text);
    struct str bytes = {0};
    return buf_finish(&text, &bytes, err) &&
           io_write_file(file->name, bytes, 0600, IO_KEEP_EXISTING, err);
}

static bool open_to_reader(const struct init_files *setup, const struct file *file,
                           struct error *err)
{
    if (file->reader == PARTY_EVERYBODY)
        return chmod(file->name, 0644) == 0 || fail_errno(err, "cannot share %s", file->name);
    const char *name = groups[file->reader];
    return !setup->system || !name || init_give_to_group(file->name, name, err);
}

bool init_give_to_group(const char *path, const char *group_name, struct error *err)
{
    const struct group *group =
        getgrnam(group_name); /* NOLINT(concurrency-mt-unsafe): one thread */
    if (!group)
        return fail(err, ERR_INVALID, "there is no group %s; `systemd-sysusers` makes it",
                    group_name);
    return (lchown(path, (uid_t)-1, group->gr_gid) == 0 && chmod(path, 0640) == 0) ||
           fail_errno(err, "cannot give %s to the group %s", path, group_name);
}

bool init_files_write(struct init_files *setup, const char *dir, struct error *err)
{
    for (size_t i = 0; i < PARTY_COUNT; i++)
        sign_key_generate(&setup->keys[i]);
    struct stat about;
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        if (lstat(files[i].name, &about) == 0)
            return fail(err, ERR_INVALID, "%s/%s exists, so nothing was written; %s", dir,
                        files[i].name, setup->changes ? "move it away" : "choose a new --dir");

    size_t written = 0;
    bool done = true;
    while (done && written < ARRAY_LEN(files))
        done = write_file(setup, &files[written], err) &&
               open_to_reader(setup, &files[written++], err);
    if (done && !setup->system && mkdir("data", 0755) < 0 && errno != EEXIST)
        done = fail_errno(err, "cannot create %s/data", dir);
    while (!done && written > 0)
        unlink(files[--written].name);
    return done;
}

void init_files_print_names(void)
{
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        printf(" %s", files[i].name);
}
