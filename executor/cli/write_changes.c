/* write_changes - the process that writes to real folders. Only an executor starts it, with the
 * journal's folder as standard input and its lock open. Why it failed goes to standard output. */
#include "executor/changes/writer.h"
#include "executor/cli/commands.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int write_changes_command(void)
{
    /* A service manager sends these to all of a service's processes. */
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct error err = {0};
    if (writer_run(STDIN_FILENO, &err))
        return EXIT_DONE;
    fputs(err.text, stdout);
    return EXIT_NOT_DONE;
}
