/* digest - print what a rule file has to say of a folder that is a root image. */
#include "executor/cli/commands.h"
#include "executor/image/tree_hash.h"

#include <fcntl.h>
#include <stdio.h>

static const char usage[] = "usage: warden-executor digest FOLDER\n"
                            "\n"
                            "Prints the sha256 for a tool's `image: {folder: FOLDER}`.\n"
                            "\n"
                            "Example: warden-executor digest bundle/rootfs\n";

int digest_command(int argc, char **argv)
{
    const char *path = options_parse(&(struct options){usage, NULL, 1, 1}, argc, argv)[0];
    struct error err = {0};
    struct digest digest;
    CLEANUP(closep) const int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 ? !fail_errno(&err, "%s", path) : !tree_hash_copy(folder, -1, &digest, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    puts(digest.hex);
    return EXIT_DONE;
}
