/* Runs the target that $FUZZ_TARGET names. */
#include "tests/fuzz/fuzz.h"

#include "common/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct fuzz_target *targets;

void fuzz_register(struct fuzz_target *target)
{
    target->next = targets;
    targets = target;
}

bool fuzz_accepted(bool accepted, const struct error *err)
{
    REQUIRE(accepted || (err->kind == ERR_INVALID && err->text[0] != '\0'));
    return accepted;
}

struct str fuzz_text(const struct buf *buf)
{
    struct error err;
    struct str text;
    REQUIRE(buf_finish(buf, &text, &err));
    return text;
}

bool fuzz_is_visible(struct str text)
{
    for (size_t len = 0; text.len > 0; text = str_skip(text, len)) {
        uint32_t character = 0;
        len = text_decode(text, &character);
        if (len == 0 || (character != '\n' && text_is_hidden(character)))
            return false;
    }
    return true;
}

const struct rules *fuzz_sample_rules(void)
{
    static struct rules *rules;
    struct error err = {0};
    REQUIRE(rules || rules_load("tests/fuzz/seeds/rules/all-kinds.yaml", &rules, &err));
    return rules;
}

// NOLINTNEXTLINE(misc-no-recursion): the length of an input bounds it
size_t fuzz_empty_folder(int parent, const char *name)
{
    REQUIRE(fchmodat(parent, name, 0700, 0) == 0);
    DIR *folder = fdopendir(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    REQUIRE(folder);
    size_t count = 0;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this call's own
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (str_is(str_from(entry->d_name), ".") || str_is(str_from(entry->d_name), ".."))
            continue;
        count++;
        if (unlinkat(dirfd(folder), entry->d_name, 0) == 0)
            continue;
        fuzz_empty_folder(dirfd(folder), entry->d_name);
        REQUIRE(unlinkat(dirfd(folder), entry->d_name, AT_REMOVEDIR) == 0);
    }
    closedir(folder);
    return count;
}

static const struct fuzz_target *chosen(void)
{
    const char *name = getenv("FUZZ_TARGET");
    for (const struct fuzz_target *target = targets; name && target; target = target->next)
        if (strcmp(target->name, name) == 0)
            return target;
    (void)fputs("FUZZ_TARGET has to name a file of tests/fuzz, without its .c\n", stderr);
    _Exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct fuzz_target *target;
    target = target ? target : chosen();
    CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * MIB);
    target->run(&arena, (struct str){(const char *)data, size});
    return 0;
}
