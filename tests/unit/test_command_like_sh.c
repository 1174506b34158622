/* Generated literal commands split into the same words as in the system's sh. */
#include "tests/unit/unit.h"

#include "common/io.h"
#include "warden/policy/command/shell.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SPECIAL " \t\n'\"\\$`*?[]{}~#&|;<>()!=,z"

/* Every command is this function, which prints its words. */
#define SHOW "show() { printf '%s\\0' show \"$@\"; printf '\\1'; }\n"

static unsigned seed = 1;

static size_t below(size_t limit)
{
    return (size_t)rand_r(&seed) % limit;
}

static char one_of(const char *bytes)
{
    return bytes[below(strlen(bytes))];
}

static void add_piece(struct buf *out)
{
    const char quote = one_of("x\\'\"");
    buf_add_byte(out, quote);
    if (quote == '\\') {
        buf_printf(out, "%c''", one_of(SPECIAL));
        return;
    }
    for (size_t n = below(5); n > 0; n--) {
        const char c = one_of(quote == 'x' ? "z-=#!%],}" : SPECIAL);
        if (quote == '"' && (strchr("$`\"\\", c) || below(3) == 0))
            buf_add_byte(out, '\\');
        if (quote != '\'' || c != '\'')
            buf_add_byte(out, c);
    }
    buf_add_byte(out, quote);
}

static void add_script(struct buf *out)
{
    static const char *const blanks[] = {" ", "\t", "  ", " \\\n"};
    static const char *const joints[] = {";", "\n", " && ", "&&\n", " # it's \\\n", ";\n\n"};
    for (size_t commands = 1 + below(4); commands > 0; commands--) {
        buf_add_text(out, "show");
        for (size_t words = below(5); words > 0; words--) {
            buf_add_text(out, blanks[below(ARRAY_LEN(blanks))]);
            for (size_t pieces = 1 + below(3); pieces > 0; pieces--)
                add_piece(out);
        }
        if (commands > 1)
            buf_add_text(out, joints[below(ARRAY_LEN(joints))]);
    }
}

static void run_sh(const char *script, struct buf *out)
{
    struct error err = {0};
    int ends[2] = {-1, -1}, status = 0;
    EXPECT(pipe2(ends, O_CLOEXEC) == 0, "no pipe");
    const pid_t child = fork();
    EXPECT(child >= 0, "no process");
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execl("/bin/sh", "sh", "-c", script, NULL);
        _exit(127);
    }
    close(ends[1]);
    EXPECT_OK(io_read_all(ends[0], out, &err));
    close(ends[0]);
    EXPECT(waitpid(child, &status, 0) == child && status == 0, "sh failed on: %s", script);
}

static void show_ourselves(struct str text, struct buf *out)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct error err = {0};
    struct script script = {0};
    EXPECT_OK(shell_parse(&arena, text, &script, &err));
    EXPECT(!script.opaque, "found %s in: %s", script.opaque, text.ptr);
    for (size_t i = 0; i < script.count; i++) {
        for (size_t k = 0; k < script.commands[i].words.count; k++) {
            buf_add(out, script.commands[i].words.items[k].text);
            buf_add_byte(out, '\0');
        }
        buf_add_byte(out, '\1');
    }
}

TEST(splits_as_sh_does)
{
    for (int round = 0; round < 300; round++) {
        CLEANUP(buf_release) struct buf script = buf_with_limit(MIB);
        CLEANUP(buf_release) struct buf theirs = buf_with_limit(MIB);
        CLEANUP(buf_release) struct buf ours = buf_with_limit(MIB);
        struct error err = {0};
        struct str text = {0}, want = {0}, got = {0};
        buf_add_text(&script, SHOW);
        add_script(&script);
        EXPECT_OK(buf_finish(&script, &text, &err));
        run_sh(text.ptr, &theirs);
        show_ourselves(str_skip(text, STR(SHOW).len), &ours);
        EXPECT_OK(buf_finish(&theirs, &want, &err) && buf_finish(&ours, &got, &err));
        EXPECT(str_equal(got, want), "split in another way: %s", text.ptr);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(splits_as_sh_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
