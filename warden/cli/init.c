/* warden init - write settings, keys and starter rules. */
#include "common/embedded.h"
#include "common/io.h"
#include "common/sign.h"
#include "warden/cli/commands.h"
#include "warden/policy/command/shell.h"

#include <errno.h>
#include <grp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char usage[] =
    "usage: warden init [--dir DIR] [--system]\n"
    "\n"
    "Writes commented settings for a warden and an executor, starter rules, and a key for each of\n"
    "them and for one agent. Then prints the next steps. If any of the files exists, it writes\n"
    "nothing.\n"
    "\n"
    "  --dir DIR  where to (default: here, or /etc/warden with --system)\n"
    "  --system   for the systemd units, as root: the groups warden and warden-executor may each\n"
    "             read their own files, and data lies beneath /var/lib\n"
    "\n"
    "Example: warden init --dir my-warden\n";

enum party { WARDEN, EXECUTOR, AGENT, PARTIES, EVERYBODY };

/* With --system. The agent's key is root's alone, until it is handed to the agent. */
static const char *const groups[PARTIES] = {[WARDEN] = "warden", [EXECUTOR] = "warden-executor"};

static const struct file {
    const char *name;
    enum party reader;
    const char *template; /* embedded; none for the reader's key */
} files[] = {
    {"warden.yaml", WARDEN, "warden/cli/init/warden.yaml"},       {"warden.key", WARDEN, NULL},
    {"executor.yaml", EXECUTOR, "warden/cli/init/executor.yaml"}, {"executor.key", EXECUTOR, NULL},
    {"rules.yaml", EVERYBODY, "warden/cli/dev/starter.yaml"},     {"assistant.key", AGENT, NULL},
};

struct setup {
    bool system;
    struct sign_key keys[PARTIES];
};

static void setup_wipe(struct setup *setup)
{
    for (size_t i = 0; i < PARTIES; i++)
        sign_key_wipe(&setup->keys[i]);
}

static void fill_in(const struct setup *setup, struct str template, struct buf *out)
{
    const char *const executor_state = setup->system ? "/var/lib/warden-executor/" : "";
    const struct {
        const char *found, *put[3];
    } changes[] = {
        {"{{warden_key}}", {setup->keys[WARDEN].public_text}},
        {"{{warden_state}}", {setup->system ? "/var/lib/warden/" : ""}},
        {"{{executor_state}}", {executor_state}},
        {"host: data", {"host: ", executor_state, "data"}},
        /* A key proves who asks whether or not the brokers have ACLs. */
        {"auth: topic\n", {"key: ", setup->keys[AGENT].public_text, " # assistant.key\n"}},
    };
    while (template.len) {
        size_t i = 0;
        while (i < ARRAY_LEN(changes) && !str_starts(template, str_from(changes[i].found)))
            i++;
        size_t taken = 1;
        if (i == ARRAY_LEN(changes)) {
            buf_add_byte(out, template.ptr[0]);
        } else {
            taken = strlen(changes[i].found);
            for (size_t j = 0; j < ARRAY_LEN(changes[i].put); j++)
                buf_add(out, str_from(changes[i].put[j]));
        }
        template = str_slice(template, taken, template.len);
    }
}

static bool write_file(const struct setup *setup, const struct file *file, struct error *err)
{
    if (!file->template)
        return sign_key_save(&setup->keys[file->reader], file->name, err);
    CLEANUP(buf_release) struct buf text = buf_with_limit(MIB);
    fill_in(setup, embedded_find(str_from(file->template)), &text);
    struct str bytes = {0};
    return buf_finish(&text, &bytes, err) &&
           io_write_file(file->name, bytes, 0600, IO_KEEP_EXISTING, err);
}

static bool open_to_reader(const struct setup *setup, const struct file *file, struct error *err)
{
    if (file->reader == EVERYBODY)
        return chmod(file->name, 0644) == 0 || fail_errno(err, "cannot share %s", file->name);
    const char *name = groups[file->reader];
    if (!setup->system || !name)
        return true;
    const struct group *group = getgrnam(name); /* NOLINT(concurrency-mt-unsafe): one thread */
    if (!group)
        return fail(err, ERR_INVALID, "there is no group %s; `systemd-sysusers` makes it", name);
    return (lchown(file->name, (uid_t)-1, group->gr_gid) == 0 && chmod(file->name, 0640) == 0) ||
           fail_errno(err, "cannot give %s to the group %s", file->name, name);
}

/* All of them or none, so that the keys and the files that name them always agree. */
static bool write_files(const struct setup *setup, const char *dir, struct error *err)
{
    struct stat about;
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        if (lstat(files[i].name, &about) == 0)
            return fail(err, ERR_INVALID,
                        "%s/%s exists, so nothing was written; choose a new --dir", dir,
                        files[i].name);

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

static bool print_steps(const struct setup *setup, struct error *err)
{
    CLEANUP(freep) char *here = getcwd(NULL, 0);
    if (!here)
        return fail_errno(err, "the files are written, but their folder has no name");
    CLEANUP(buf_release) struct buf quoted = buf_with_limit(MIB);
    shell_add_quoted(&quoted, str_from(here));
    struct str dir = {0};
    if (!buf_finish(&quoted, &dir, err))
        return false;

    printf("Wrote");
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        printf(" %s", files[i].name);
    printf("\n\nName your Kafka and PostgreSQL in the two files of settings. Then, once:\n\n"
           "    cd %s\n"
           "    export WARDEN_CONFIG=\"$PWD/warden.yaml\"\n"
           "    warden migrate\n"
           "    warden topics --create\n"
           "    warden executor enrol first --key %s\n"
           "    warden user add admin --role admin --group '*'\n"
           "\nStart the servers:\n\n%s"
           "\nAsk as the agent, and get a link to the page where people decide:\n\n"
           "    echo '{\"tool_name\": \"python\", \"parameters\": {\"code\": \"print(1+1)\"}}' |\n"
           "        warden submit --agent assistant --key assistant.key --wait\n"
           "    warden user link admin\n",
           dir.ptr, setup->keys[EXECUTOR].public_text,
           setup->system ? "    systemctl enable --now warden warden-executor\n"
                         : "    warden serve &\n"
                           "    warden-executor serve --config executor.yaml &\n");
    return true;
}

int cmd_init(int argc, char **argv)
{
    CLEANUP(setup_wipe) struct setup setup = {0};
    const char *dir = NULL;
    const struct option_spec specs[] = {
        {"dir", .value = &dir}, {"system", .given = &setup.system}, {0}};
    options_parse(&(struct options){usage, specs, 0, 0}, argc, argv);
    if (!dir)
        dir = setup.system ? "/etc/warden" : ".";
    umask(022); /* the servers' users have to pass through; each file gets a mode of its own */

    for (size_t i = 0; i < PARTIES; i++)
        sign_key_generate(&setup.keys[i]);
    struct error err = {0};
    const bool entered = ((mkdir(dir, 0755) == 0 || errno == EEXIST) && chdir(dir) == 0) ||
                         fail_errno(&err, "cannot make and enter the folder %s", dir);
    if (!entered || !write_files(&setup, dir, &err) || !print_steps(&setup, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    return EXIT_DONE;
}
