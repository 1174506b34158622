#include "warden/cli/password_input.h"
#include "common/digest.h"
#include "common/io.h"
#include "common/program.h"
#include "warden/web/password.h"

#include <fcntl.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#define INPUT_BYTES (64 * KIB)

bool password_input_stdin(struct arena *arena, struct str *hash, struct error *err)
{
    CLEANUP(buf_wipe) struct buf input = buf_with_limit(INPUT_BYTES);
    struct str text = {0};
    if (!io_read_all(STDIN_FILENO, &input, err) || !buf_finish(&input, &text, err))
        return fail_context(err, "reading the password");
    if (str_starts(text, STR("\xEF\xBB\xBF")))
        text = str_skip(text, 3);
    if (str_ends(text, STR("\r\n")))
        text.len -= 2;
    else if (str_ends(text, STR("\n")))
        text.len -= 1;
    return password_hash(arena, text, hash, err);
}

static bool ask(int terminal, struct str prompt, struct buf *room, struct str *answer,
                struct error *err)
{
    if (!io_write_all(terminal, prompt, err))
        return false;
    for (;;) {
        struct pollfd waits[] = {{terminal, POLLIN, 0}, {program_stop_fd(), POLLIN, 0}};
        char c = 0;
        if (poll(waits, ARRAY_LEN(waits), -1) < 0 && !program_stopping())
            continue;
        if (program_stopping() || read(terminal, &c, 1) != 1)
            return fail(err, ERR_INVALID, "no password was typed");
        if (c == '\n')
            return buf_finish(room, answer, err);
        buf_add_byte(room, c);
    }
}

bool password_input_terminal(struct arena *arena, struct str *hash, struct error *err)
{
    CLEANUP(closep) int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    struct termios usual;
    if (terminal < 0 || tcgetattr(terminal, &usual) < 0)
        return fail(err, ERR_INVALID, "there is no terminal to ask on; use --password-stdin");

    program_catch_stop(); /* so that Ctrl-C leaves the echo on */
    struct termios quiet = usual;
    quiet.c_lflag = (quiet.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
    if (tcsetattr(terminal, TCSAFLUSH, &quiet) < 0)
        return fail_errno(err, "cannot turn the terminal's echo off");

    CLEANUP(buf_wipe) struct buf first_room = buf_with_limit(INPUT_BYTES);
    CLEANUP(buf_wipe) struct buf second_room = buf_with_limit(INPUT_BYTES);
    struct str first = {0}, second = {0};
    const bool typed = ask(terminal, STR("New password: "), &first_room, &first, err) &&
                       ask(terminal, STR("Once more: "), &second_room, &second, err);
    tcsetattr(terminal, TCSAFLUSH, &usual);
    if (!typed)
        return false;
    if (!digest_same_secret(first, second))
        return fail(err, ERR_INVALID, "the two passwords differ");
    return password_hash(arena, first, hash, err);
}
