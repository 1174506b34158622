/* warden init - write settings, keys and starter rules. */
#include "common/io.h"
#include "warden/cli/commands.h"
#include "warden/cli/init/files.h"
#include "warden/policy/command/shell.h"

#include <errno.h>
#include <stdlib.h>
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

static bool print_steps(const struct init_files *setup, struct error *err)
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
    init_files_print_names();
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
           dir.ptr, setup->keys[PARTY_EXECUTOR].public_text,
           setup->system ? "    systemctl enable --now warden warden-executor\n"
                         : "    warden serve &\n"
                           "    warden-executor serve --config executor.yaml &\n");
    return true;
}

int cmd_init(int argc, char **argv)
{
    CLEANUP(init_files_wipe) struct init_files setup = {0};
    const char *dir = NULL;
    const struct option_spec specs[] = {
        {"dir", .value = &dir}, {"system", .given = &setup.system}, {0}};
    options_parse(&(struct options){usage, specs, 0, 0}, argc, argv);
    if (!dir)
        dir = setup.system ? "/etc/warden" : ".";
    umask(022); /* the servers' users have to pass through; each file gets a mode of its own */

    struct error err = {0};
    const bool entered = ((mkdir(dir, 0755) == 0 || errno == EEXIST) && chdir(dir) == 0) ||
                         fail_errno(&err, "cannot make and enter the folder %s", dir);
    if (!entered || !init_files_write(&setup, dir, &err) || !print_steps(&setup, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    return EXIT_DONE;
}
