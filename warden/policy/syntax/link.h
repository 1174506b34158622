/* link - the links inside a text, as a mail or chat program might find them.
 *
 * It errs towards finding one: "example.org" is a link, and so is a word that only looks like it.
 *
 * Trust:   the text is hostile. Work is linear in its length.
 */
#pragma once
#include "warden/policy/syntax/url.h"

/* Moves `rest` past its first link. False if it has none. */
bool link_next(struct str *rest, struct str *link);
/* Programs differ on where a link ends. This is the most that one may take for a link that
 * link_next() found in the text, and the link itself if only punctuation would be added. It is not
 * linear over all of a text's links, but in what it returns. */
struct str link_at_longest(struct str text, struct str link);
bool link_has_scheme(struct str link);
/* Whether it is as likely to be a file's name, like "setup.py". */
bool link_may_be_file(struct str link);
/* One without a scheme is read as https. One that is no valid URL gets a zeroed *out. */
MUST_CHECK bool link_parse(struct arena *arena, struct str link, struct url *out,
                           struct error *err);

/* Whether the character stands between words: a space, a typographic quote or dash, or one of a
 * script that is written without spaces. */
bool link_is_gap(uint32_t character);
/* The last kind of these, which may as well be in the middle of a link or a path. */
bool link_is_unspaced_letter(uint32_t character);
