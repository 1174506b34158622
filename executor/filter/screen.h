/* screen - let a full-screen program draw on a person's terminal, and do nothing else there.
 *
 * Text, colours, moves of the cursor and a few modes pass. All other escape sequences go: they
 * could set the clipboard, or have the terminal "type" a title or other text that the program
 * chose. The questions that pass (the cursor's place, the terminal's kind and colours) are answered
 * with numbers, and never with a line end.
 *
 * Trust:   the bytes are hostile. A sequence is passed on whole or not at all.
 */
#pragma once
#include "executor/filter/marked.h"

/* Starts zeroed. */
struct screen {
    enum { SCREEN_TEXT, SCREEN_CHARACTER, SCREEN_ESCAPE, SCREEN_CSI, SCREEN_STRING } state;
    char held[96];
    size_t len; /* of what is held; beyond the room if that has run over */
    uint32_t changed_modes;
    bool has_region;
};

/* A marked character becomes an asterisk. */
void screen_add(struct screen *screen, struct marked in, struct buf *out);
/* Appends what puts the terminal back as a shell expects it. */
void screen_end(const struct screen *screen, struct buf *out);
