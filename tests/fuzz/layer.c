/* A layer's bases are read or refused, and no journal writes beside its session's folder. */
#include "tests/fuzz/fuzz.h"

#include "common/io.h"
#include "executor/staging/journal.h"

#include <fcntl.h>
#include <unistd.h>

static void read_bases(struct arena *arena, struct str input)
{
    struct error err = {0};
    struct layer_bases bases;
    if (!layer_parse_bases(input, arena, &bases, &err))
        return;
    for (size_t i = 0; i < bases.count; i++)
        REQUIRE(layer_base_of(bases, bases.items[i].path) == &bases.items[i]);
}

/* The journal's one file is a link that leads out. */
static void replay(struct str input)
{
    static const char *const folders[] = {"s", "s/l", "s/l/tree", "s/journal", "s/journal/l"};
    struct error err = {0};
    const int yard = fuzz_yard();
    for (size_t i = 0; i < ARRAY_LEN(folders); i++)
        REQUIRE(mkdirat(yard, folders[i], 0700) == 0);
    CLEANUP(closep) const int session = openat(yard, "s", O_RDONLY | O_CLOEXEC);
    CLEANUP(closep)
    const int steps = openat(session, "journal/l/steps", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(io_write_all(steps, input, &err) && symlinkat("../../..", session, "journal/l/0") == 0);
    REQUIRE(journal_settle(session, &err) || err.text[0] != '\0');
    REQUIRE(fuzz_empty_folder(yard, ".") == 1);
}

FUZZ_TARGET(layer)
{
    read_bases(arena, input);
    replay(input);
}
