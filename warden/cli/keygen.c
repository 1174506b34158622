/* warden keygen - make a signing key. */
#include "common/sign.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"

#include <stdio.h>

static const char usage[] =
    "usage: warden keygen FILE\n"
    "\n"
    "Writes a new Ed25519 secret key to FILE, which must not exist, and prints the public key.\n"
    "Wardens, executors and agents all use this kind of key.\n"
    "\n"
    "Example: warden keygen executor.key >executor.pub\n";

int cmd_keygen(int argc, char **argv)
{
    /* It needs no settings, but takes --config so that a script can pass that to each step. */
    const char *path = args_parse(usage, NULL, 1, 1, argc, argv).operands[0];

    struct error err = {0};
    CLEANUP(sign_key_wipe) struct sign_key key = {0};
    sign_key_generate(&key);
    if (!sign_key_save(&key, path, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    puts(key.public_text);
    return EXIT_DONE;
}
