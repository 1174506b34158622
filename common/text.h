/* text - UTF-8, and showing hostile text so that nothing in it hides or acts. */
#pragma once
#include "common/buf.h"

/* Decodes the first character and returns its length. Returns 0 for empty input, a cut or overlong
 * form, a surrogate or a value above U+10FFFF. */
size_t text_decode(struct str s, uint32_t *character);
/* Returns the length written. */
size_t text_encode(uint32_t character, char out[static 4]);
bool text_is_utf8(struct str s);
/* At most max_len bytes, not ending inside a character. */
struct str text_prefix(struct str s, size_t max_len);
/* Makes a sentence of an error's clause, in `room`: a capital first, then `stop` and a NUL last. */
struct str text_sentence(struct str clause, const char *stop, char *room);

/* U+0000 to U+001F and U+007F to U+009F. */
bool text_has_control(struct str s);
/* Control characters (newline and tab too), and those that are invisible, pass for a space or
 * change the direction of writing. */
bool text_is_hidden(uint32_t character);

enum text_lines { TEXT_ONE_LINE, TEXT_KEEP_LINES };
/* For terminals and logs: hidden characters become \n, \t or \u{202E}, and bad bytes \xFF.
 * TEXT_KEEP_LINES lets newlines and tabs through. */
void text_add_visible(struct buf *out, struct str s, enum text_lines lines);
/* The same to standard output. */
void text_print(struct str s, enum text_lines lines);
