/* keyboard - pass our standard input on to a cell, through a pipe.
 *
 * From a terminal it goes as common/terminal_input.h has it, and the terminal is raw meanwhile.
 *
 * Memory:  CLEANUP(keyboard_close) struct keyboard keyboard = KEYBOARD_NONE.
 */
#pragma once
#include "common/buf.h"

#include <poll.h>
#include <termios.h>

struct keyboard {
    int pipe;
    bool is_terminal, has_ended;
    struct termios before;
    struct buf queue;
    size_t sent;
};
#define KEYBOARD_NONE ((struct keyboard){.pipe = -1})

/* Whether a person sits at our standard input and output, with us in the foreground. */
bool keyboard_is_terminal(void);

/* *theirs is the cell's end, which the caller closes. */
MUST_CHECK bool keyboard_open(struct keyboard *keyboard, bool is_terminal, int *theirs,
                              struct error *err);
/* Puts the terminal back, and takes from it what it still owes the cell. */
void keyboard_close(struct keyboard *keyboard);

/* What to wait for, and what to do then. False if the person has pressed Ctrl-\. */
void keyboard_watch(const struct keyboard *keyboard, struct pollfd events[static 2]);
MUST_CHECK bool keyboard_serve(struct keyboard *keyboard, const struct pollfd events[static 2]);
void keyboard_resize(struct keyboard *keyboard);
