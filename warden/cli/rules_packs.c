/* warden rules packs - the rule packs that are built in. */
#include "common/embedded.h"
#include "common/log.h"
#include "warden/cli/commands.h"
#include "warden/policy/set/source.h"

#include <stdio.h>

#define FOLDER STR(SOURCE_PACKS)

static const char usage[] =
    "usage: warden rules packs [NAME]\n"
    "\n"
    "Lists the packs that `include` takes by name, or prints one, to read or to copy.\n"
    "\n"
    "Example: warden rules packs kubernetes > my-kubernetes.yaml";

int cmd_rules_packs(int argc, char **argv)
{
    const char *wanted = options_parse(&(struct options){usage, NULL, 0, 1}, argc, argv)[0];
    for (const struct embedded_file *file = embedded_files; file->path; file++) {
        const struct str path = str_from(file->path), text = embedded_content(file);
        if (!str_starts(path, FOLDER))
            continue;
        const struct str name = str_slice(path, FOLDER.len, path.len - STR(".yaml").len);
        if (!wanted) {
            const struct str summary = str_slice(text, STR("# ").len, str_find(text, STR("\n")));
            printf("%-14.*s %.*s\n", STR_ARG(name), STR_ARG(summary));
        } else if (str_is(name, wanted)) {
            printf("%.*s", STR_ARG(text));
            return EXIT_DONE;
        }
    }
    if (wanted)
        log_error("there is no pack \"%s\"; `warden rules packs` lists them", wanted);
    return wanted ? EXIT_USAGE : EXIT_DONE;
}
